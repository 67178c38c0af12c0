"""One HTML page of verdicts and evidence. Templates lay it out, and the numbers come from .sql files."""

from cxrgate.report.page import write_report

__all__ = ["write_report"]
