"""How large a table may be. A small file can unpack to any size, so it is measured in pieces before it is read."""

from collections.abc import Iterator
from typing import IO

import numpy as np

from cxrgate.errors import InputError
from cxrgate.sources.paths import InputPath

MOST_BYTES = 2**30
MOST_CELLS = 50_000_000
MOST_ROWS = 5_000_000
MOST_COLUMNS = 20_000
LONGEST_LINE = 4 * 2**20

DELIMITERS = "\t;,|"
"""In order of preference: rows with decimal commas can line up by comma as well as by their true delimiter."""

_PIECE = 2**20


def too_large(path: InputPath, what: str) -> InputError:
    return InputError(f"{path} has {what}, which is the limit. Keep only the rows and columns that you need.")


def too_long(path: InputPath, what: str) -> InputError:
    return InputError(
        f"{path} has a {what} of more than {LONGEST_LINE // 2**20} MiB, which is the limit. "
        "Check that it is a table, with a line for each row."
    )


def check_bytes(path: InputPath, size: int) -> None:
    if size > MOST_BYTES:
        raise too_large(path, f"more than {MOST_BYTES // 2**30} GiB of uncompressed data")


def check_shape(path: InputPath, rows: int, columns: int, cells: int = 0) -> None:
    for count, most, unit in (
        (rows, MOST_ROWS, "rows"),
        (columns, MOST_COLUMNS, "columns"),
        (max(cells, rows * columns), MOST_CELLS, "cells"),
    ):
        if count > most:
            raise too_large(path, f"more than {most:,} {unit}")


def pieces(path: InputPath, file: IO[bytes], *, ends: bytes = b"", unit: str = "line") -> Iterator[bytes]:
    """The file's bytes. It is refused once it is too large, or has gone too far without one of the bytes in `ends`."""
    size = unended = 0
    while piece := file.read(_PIECE):
        size += len(piece)
        check_bytes(path, size)
        if ends:
            first = min((place for end in ends if (place := piece.find(end)) >= 0), default=len(piece))
            if unended + first > LONGEST_LINE:
                raise too_long(path, unit)
            unended = unended + first if first == len(piece) else len(piece) - 1 - max(map(piece.rfind, ends))
        yield piece


def check_text(path: InputPath, file: IO[bytes]) -> None:
    """The delimiter is not known yet, so the commonest stands for it. Nothing within quotes counts."""
    counts = dict.fromkeys((DELIMITERS + "\r\n").encode(), 0)
    in_quotes = False
    for piece in pieces(path, file, ends=b"\r\n"):
        codes = np.frombuffer(piece, np.uint8)
        if in_quotes or b'"' in piece:
            quoted = np.logical_xor.accumulate(codes == ord('"')) ^ in_quotes
            codes, in_quotes = codes[~quoted], bool(quoted[-1])
        for code in counts:
            counts[code] += int(np.count_nonzero(codes == code)) if code in piece else 0
        *delimiters, returns, line_feeds = counts.values()
        rows = max(returns, line_feeds) - 1
        check_shape(path, rows, 1, cells=rows + max(delimiters))
