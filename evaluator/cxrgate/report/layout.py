"""What a page with no script needs for paper and for a phone: running heads, and cells that know their column."""

import re
from collections.abc import Collection, Sequence

from markupsafe import Markup, escape

from cxrgate.store import Row

_LONGEST_HEAD = 220
_MOST_NARROW_COLUMNS = 4
# The page is already escaped, so every angle bracket in it belongs to a template.
_WIDE_TABLE = re.compile(r'(<div class="wide"><table class=")([^"]*">\s*<thead>(.*?)</thead>)(.*?</table>)', re.DOTALL)
_CELL = re.compile(r"<t[hd]\b[^>]*>(.*?)</t[hd]>", re.DOTALL)


def running_heads(runs: Sequence[Row], folded: Collection[str]) -> str:
    """CSS that names the model at the top of every printed page. A run's evidence names only its own."""
    names = {run["run"]: f"Model: {run['model']} (run {run['run']})" for run in runs}
    style = _page_rule("", "; ".join(names[run] for run in sorted(names, key=folded.__contains__)))
    for place, (run, name) in enumerate(names.items(), 1):
        if len(runs) > 1 and run not in folded:
            style += f"#run-{place} {{ page: run-{place}; }}\n{_page_rule(f'run-{place}', name)}"
    return style


def _page_rule(page: str, head: str) -> str:
    head = head if len(head) <= _LONGEST_HEAD else f"{head[:_LONGEST_HEAD]}…"
    text = re.sub(r"[^A-Za-z0-9 ]", lambda found: f"\\{ord(found[0]):06x} ", head)
    return f'@page {page} {{ @top-left {{ content: "{text}"; }} }}\n'


def stack_wide_tables(page: str) -> str:
    """Gives each cell of a many-columned table its heading, so that a phone can show a row as a block."""
    return _WIDE_TABLE.sub(_stacked, page)


def _stacked(table: re.Match[str]) -> str:
    opening, head, heading_row, body = table.groups()
    headings = [escape(Markup(cell).striptags()) for cell in _CELL.findall(heading_row)]
    if len(headings) <= _MOST_NARROW_COLUMNS or heading_row.count("<tr") > 1 or "colspan" in heading_row:
        return table[0]

    def named(row: re.Match[str]) -> str:
        names = iter(headings)
        return re.sub(r"<t[hd]\b", lambda cell: f'{cell[0]} data-column="{next(names, "")}"', row[0])

    return f"{opening}stacks {head}{re.sub(r'(?s)<tr.*?</tr>', named, body)}"
