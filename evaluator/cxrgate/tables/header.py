"""Finding the header among the first rows of a file, below any title."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from cxrgate_common.labels import label_key

ROWS_SEARCHED = 100


class Header(NamedTuple):
    place: int
    expected_names: int
    # How many rows have the same number of cells, when that is more than one cell: evidence for a delimiter.
    aligned_rows: int


def find_header(rows: Sequence[Sequence[str]], expect: Collection[str]) -> Header | None:
    """The first row with the most expected names, else the first that is as wide as most rows. None if all blank."""
    keys = {label_key(name) for name in expect}
    filled = {place: names for place, row in enumerate(rows) if (names := [cell for cell in row if cell.strip()])}
    if not filled:
        return None
    widths = {place: max(at for at, cell in enumerate(rows[place], 1) if cell.strip()) for place in filled}
    usual = max(Counter(widths.values()).items(), key=lambda item: (item[1], item[0]))[0]
    known = {place: len(keys.intersection(map(label_key, names))) for place, names in filled.items()}
    # A title such as "Site, north" can hold an expected name too, but is narrower than the table.
    place = max(filled, key=lambda place: (known[place] > 0, widths[place] >= usual, known[place], -place))
    cells = len(rows[place])
    aligned = sum(len(rows[other]) == cells for other in filled if other >= place)
    return Header(place, known[place], aligned if cells > 1 and 2 * aligned >= len(filled) - place else 0)
