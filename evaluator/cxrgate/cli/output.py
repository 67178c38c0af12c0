"""Rows on standard output, as a table, CSV or JSON."""

import decimal
import io
import json
import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from cxrgate.cli.options import Format
from cxrgate.terminal import printable


def print_rows(
    rows: Sequence[Mapping[str, Any]],
    format: Format = Format.table,
    *,
    title: str | None = None,
    columns: Sequence[str] | None = None,
    digits: int = 3,
) -> None:
    """Only a table rounds, and only a table shows the title. A pipe or a file gets the exact text of CSV and JSON."""
    names = list(columns if columns is not None else rows[0] if rows else ())
    if format == Format.json:
        text = json.dumps([_for_json(row) for row in rows], indent=1, ensure_ascii=False)
        print(printable(text, "\\u{:04x}") if sys.stdout.isatty() else text)
    elif format == Format.csv:
        from cxrgate.tables.write import write_csv

        stream = io.StringIO() if sys.stdout.isatty() else sys.stdout
        write_csv(stream, names, ([_for_csv(row[name]) for name in names] for row in rows))
        if stream is not sys.stdout and isinstance(stream, io.StringIO):
            sys.stdout.write(printable(stream.getvalue()))
    else:
        _print_table(names, [[row[name] for name in names] for row in rows], title, digits)


def _print_table(names: Sequence[str], rows: Sequence[Sequence[Any]], title: str | None, digits: int) -> None:
    """A table is never squeezed to fit: a number with its end cut off would be a wrong number."""
    from rich.cells import cell_len
    from rich.console import Console

    cells = [[printable(name) for name in names], *([_cell(value, digits) for value in row] for row in rows)]
    widths = [max(cell_len(line[at]) for line in cells) for at in range(len(names))]
    numeric = [any(isinstance(row[at], int | float | decimal.Decimal) for row in rows) for at in range(len(names))]

    def laid_out(line: Sequence[str]) -> str:
        pads = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        parts = (pad + cell if right else cell + pad for cell, pad, right in zip(line, pads, numeric, strict=True))
        return "  ".join(parts).rstrip()

    console = Console(highlight=False)
    if title:
        console.out(f"\n{printable(title)}", style="bold")
    console.out(laid_out(cells[0]), style="cyan")
    console.out(laid_out(["-" * width for width in widths]), style="dim")
    for line in cells[1:]:
        print(laid_out(line))


def _cell(value: Any, digits: int) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.{digits - 1}e}" if 0 < abs(value) < 10**-digits / 2 else f"{value:.{digits}f}"
    if isinstance(value, dict):
        return ", ".join(f"{_cell(key, digits)}={_cell(item, digits)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return "[" + ", ".join(_cell(item, digits) for item in value) + "]"
    return printable(str(value)).replace("\n", "\\n").replace("\t", " ")


def _for_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(item) for item in value]
    if isinstance(value, float | decimal.Decimal):
        return float(value) if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def _for_csv(value: Any) -> Any:
    plain = _for_json(value)
    return json.dumps(plain, ensure_ascii=False) if isinstance(plain, dict | list) else plain
