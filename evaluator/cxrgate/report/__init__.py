"""One HTML page of verdicts and evidence. Templates lay it out, and every number comes from a .sql file."""

from cxrgate.report.page import write_report

__all__ = ["write_report"]
