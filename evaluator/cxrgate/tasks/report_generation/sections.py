"""Finds the findings and the impression in a report's text."""

import re

from cxrgate.tasks.report_generation.options import Section

_NAMES = {
    "findings": "findings?",
    "impression": "impressions?|conclusions?|opinion",
    "other": "indications?|(?:clinical )?history|comparisons?|technique|exam(?:ination)?|recommendations?",
}
_NAME = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _NAMES.items())
# At the start of a line, in any Markdown, or after a sentence. Within a sentence, "no acute findings:" is no heading.
_HEADING = re.compile(
    rf"(?:(?P<line>^)[ \t#*_\d.)-]{{0,12}}|(?<=[.:]\s)[ *_]{{0,4}})"
    rf"(?:{_NAME})[ \t*_]{{0,4}}(?::[*_]{{0,2}}|(?(line)\r?$|(?!)))",
    re.IGNORECASE | re.MULTILINE,
)


def section_of(report: str, section: Section) -> str | None:
    """None where the report has neither heading. Text before a lone impression is its findings."""
    if section == "both":
        return report
    headings = list(_HEADING.finditer(report))
    if not any(each["findings"] or each["impression"] for each in headings):
        return None
    ends = [each.start() for each in headings[1:]] + [len(report)]
    parts = [report[each.end() : end].strip() for each, end in zip(headings, ends, strict=True) if each[section]]
    if section == "findings" and not parts:
        return report[: headings[0].start()].strip()
    return "\n".join(parts)
