"""Reads a file of lesions or marks, and refuses shapes that cannot be in the image's pixels."""

import contextlib
import zlib

import numpy as np

from cxrgate.errors import InputError
from cxrgate.options import TableSource
from cxrgate.sources.paths import InputPath
from cxrgate.stats.resampling import Floats, Mask
from cxrgate.tables.formats import open_bytes
from cxrgate.tables.limits import pieces
from cxrgate.tables.options import StudyKey
from cxrgate.tasks.detect.files.documents import read_document
from cxrgate.tasks.detect.files.entries import Entries
from cxrgate.tasks.detect.files.tabular import read_rows
from cxrgate_common.text import decode_text


def read_entries(
    source: TableSource, *, truth: Entries | None = None, patient_column: str | None = None, key: StudyKey | None = None
) -> Entries:
    """The truth's, or given those, a model's."""
    if isinstance(source, InputPath) and _is_json(source):
        if key and truth is None:
            raise InputError(f"{source} names each image by its file, and no study. Leave out --key.")
        return read_document(source, _text(source), truth)
    return read_rows(source, patient_column, key, is_truth=truth is None)


def _is_json(path: InputPath) -> bool:
    # The table reader names whatever is wrong with a file that cannot be opened.
    with contextlib.suppress(OSError, EOFError, zlib.error):
        if path.is_file():
            with open_bytes(path) as file:
                start = file.read(256).translate(None, b"\0\xef\xbb\xbf\xfe\xff \t\r\n")
            return start.startswith((b'{"', b"[{", b"[]")) or ".json" in path.name.lower()[-8:]
    return False


def _text(path: InputPath) -> str:
    try:
        with open_bytes(path) as file:
            return decode_text(b"".join(pieces(path, file)), path)
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise InputError(f"{path} cannot be read: {error}. Copy it again, or save it as UTF-8.") from error


def check_shapes(entries: Entries, used: Mask, sizes: Floats, *, are_marks: bool) -> None:
    """`sizes` has a width and a height for each of the file's images, with NaN where they are not known."""
    boxes, is_box = entries.boxes, used & ~entries.is_point
    entries.refuse(used & ~np.isfinite(boxes).all(axis=1), "its coordinates are not four numbers. Correct them")
    # A detector that clips its boxes to the image can leave one with no area.
    flat = (np.less if are_marks else np.less_equal)(boxes[:, 2:], boxes[:, :2]).any(axis=1)
    entries.refuse(is_box & flat, "{box} ends before it starts. Check whether these are corners, or a width and height")
    # A heat map can peak in the first pixel, so points are suspect only when all of them are there.
    tiny = used & (boxes <= 1).all(axis=1) & (boxes[:, 2:] > 0).all(axis=1)
    entries.refuse(
        tiny & (is_box | (boxes[used, 2:] <= 1).all() if tiny.any() else is_box),
        "{box} is in fractions of the image, not in pixels. Multiply x by the image's width and y by its height",
    )
    outside = used & lie_outside(boxes, sizes[entries.image], are_marks=are_marks)
    if outside.any():
        entries.refuse(outside, outside_problem(*sizes[entries.image[outside.argmax()]]))


def lie_outside(boxes: Floats, sizes: Floats, *, are_marks: bool) -> Mask:
    """The truth may be a pixel over the edge, from rounding. A detector's unclipped box may be a tenth of the image."""
    slack = sizes / 10 if are_marks else 1.0
    return np.asarray(((boxes[:, :2] < -slack) | (boxes[:, 2:] > sizes + slack)).any(axis=1))


def outside_problem(width: float, height: float) -> str:
    size = "" if np.isnan(width) else f", which is {width:g} by {height:g} pixels"
    return f"{{box}} lies outside its image{size}. Give it in the pixels of that image, with x first"
