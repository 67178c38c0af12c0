"""One HTML page of verdicts and evidence. Templates lay it out, and each figure's numbers come from a file in sql/."""

from cxrgate.report.page import write_report

__all__ = ["write_report"]
