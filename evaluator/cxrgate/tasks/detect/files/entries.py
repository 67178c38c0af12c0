"""What every layout is read into."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.sources.paths import InputPath
from cxrgate.stats.resampling import Floats, Mask
from cxrgate.tables.table import Table
from cxrgate.tasks.detect.shapes import Outline, inside

UNNAMED = ""
"""The class of every entry of a file that names none."""


@dataclass
class Entries:
    """A file's rows or annotations, each a lesion, a mark, or the word that an image has neither."""

    path: InputPath
    layout: str
    images: Table
    """A row an image, with its id and whatever else holds for the whole image."""
    id_column: str
    image: NDArray[np.integer]
    """Each entry's row of `images`."""
    class_names: list[str]
    classes: NDArray[np.integer]
    """Each entry's place in `class_names`, or -1 where it says that there is nothing."""
    boxes: Floats
    """NaN for an entry that has none, or whose mask is still to be decoded."""
    is_point: Mask
    scores: Floats
    place: Callable[[int], str]
    """Where an entry is in the file, such as "row 5"."""
    only_class: str = "Lesion"
    """What the layout is about, if it names no class."""
    readers: list[str] | None = None
    outlines: dict[int, Outline] = field(default_factory=dict)
    run_lengths: dict[int, str] = field(default_factory=dict)
    mask_files: dict[int, str] = field(default_factory=dict)
    published_side: int | None = None
    """That of the square images on which the public data set in this layout was drawn."""
    image_numbers: dict[str, int] = field(default_factory=dict)
    class_numbers: dict[str, int] = field(default_factory=dict)
    """COCO's ids, by which its results name a row of `images` and a place in `class_names`."""

    def error(self, entry: int, problem: str) -> InputError:
        return InputError(f"{self.path}, {self.place(entry)}: {problem.rstrip('.')}.")

    def refuse(self, faulty: Mask, problem: str) -> None:
        """`problem` may hold {box}."""
        if faulty.any():
            entry = int(faulty.argmax())
            more = f" {faulty.sum() - 1:,} more are like it." if faulty.sum() > 1 else ""
            raise InputError(f"{self.error(entry, problem.replace('{box}', self.described(entry)))}{more}")

    def described(self, entry: int) -> str:
        left, top, right, bottom = (f"{value:g}" for value in self.boxes[entry])
        return (
            f"the point ({left}, {top})" if self.is_point[entry] else f"the box ({left}, {top}) to ({right}, {bottom})"
        )


def outline_of(mask: Mask, left: int = 0, top: int = 0) -> tuple[list[int], Outline] | None:
    """The box around a mask whose corner is at (left, top), and its shape, kept as bits. None if it is empty."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    if not len(rows):
        return None
    bits = np.packbits(mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], axis=1)
    box = [int(end) for end in (left + columns[0], top + rows[0], left + columns[-1] + 1, top + rows[-1] + 1)]
    return box, Outline(
        hashlib.sha256(bits.tobytes()).hexdigest(),
        lambda points: inside(np.unpackbits(bits, axis=1).view(np.bool_), points - box[:2]),
    )
