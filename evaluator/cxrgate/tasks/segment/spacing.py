"""The size of a true mask's pixels in millimetres: from its NIfTI header, a column, or its image's DICOM header."""

import math
import re

import numpy as np

from cxrgate.sources.reading import UnreadableError, may_be_dicom, read_image, readable_tags
from cxrgate.tables.table import Table
from cxrgate.task.benchmark import CaseFailedError
from cxrgate.task.millimetres import LONGEST_MM, SHORTEST_MM
from cxrgate.tasks.segment.masks import Mask, Size
from cxrgate_common.errors import ImageError
from cxrgate_common.imaging import render
from cxrgate_common.imaging.nifti import Grid

Spacing = tuple[float, ...]
"""A length for each of a mask's axes. For a picture: between rows, and then between columns, as DICOM has it."""

ASPECT_TOLERANCE = 0.02

_COLUMNS = ("spacing", "spacing_mm", "pixel_spacing", "pixel_spacing_mm", "imager_pixel_spacing")
_PAIRS = (("row_spacing", "column_spacing"), ("spacing_y", "spacing_x"))
SPACING_COLUMNS = (*_COLUMNS, *sum(_PAIRS, ()))
_TAGS = ("PixelSpacing", "ImagerPixelSpacing")
_SKEW = 1e-3


def read_spacings(table: Table) -> tuple[list[Spacing | None], Exception | None]:
    """Each row's spacing: None where it is blank, and () where it is unreadable. The error is for the first such."""
    pair = next((names for names in _PAIRS if all(map(table.find, names))), ())
    columns = [table.require(name) for name in pair] or [column for column in [table.find(*_COLUMNS)] if column]
    if not columns:
        return [None] * len(table), None
    spacings: list[Spacing | None] = []
    for cells in zip(*map(table.text, columns), strict=True):
        lengths = _lengths("\\".join(cells))
        spacings.append(None if not any(cells) else lengths if len(lengths) >= len(cells) else ())
    if () not in spacings:
        return spacings, None
    problem = r"is no spacing. Write millimetres, as 0.14, or as 0.14\0.15 for between rows and between columns"
    return spacings, table.error(spacings.index(()), columns[0], problem)


def spacing_of(truth: Mask, given: Spacing | None, image: str, warnings: list[str]) -> Spacing | None:
    if truth.grid:
        return _of_volume(truth.grid, given, warnings)
    tags, (height, width) = _tags(image), truth.labels.shape
    rows, columns = _dicom_size(tags) or (height, width)
    if given is not None:
        if given and (rows, columns) != (height, width):
            warnings.append(
                "the true mask has another size than its image, and the table's spacing was taken to be the mask's."
            )
        return (given * 2)[:2] or None
    found = next((lengths for tag in _TAGS if len(lengths := _lengths(tags.get(tag, ""))) in (1, 2)), None)
    if found is None:
        return None
    if abs(math.log(width / height * rows / columns)) > ASPECT_TOLERANCE:
        if (rows, columns) == (width, height):
            warnings.append("the true mask has its image's width and height swapped, so its spacing is unknown.")
            return None
        warnings.append(
            "the true mask has other proportions than its image, and was taken to be stretched over it; "
            "if it was cropped or padded, give its spacing in a column."
        )
    return found[0] * (rows / height), found[-1] * (columns / width)


def image_size(image: str) -> Size | None:
    """None if the image is not there to be read."""
    try:
        return _dicom_size(_tags(image)) or render(read_image(image)).pixels.shape[:2]
    except UnreadableError as error:
        if error.store_is_down:
            raise CaseFailedError(str(error)) from error
        return None
    except ImageError as error:
        raise CaseFailedError(f"{image}: {error}") from error


def _of_volume(grid: Grid, given: Spacing | None, warnings: list[str]) -> Spacing | None:
    spacing = grid.spacing
    if given and not all(np.isclose(spacing, length, rtol=0.01).any() for length in given):
        raise CaseFailedError(
            f"the table gives the spacing {' × '.join(f'{each:g}' for each in given)} mm, and the true mask's header "
            f"{' × '.join(f'{each:g}' for each in spacing[::-1])} mm; correct the header, or leave the cell blank."
        )
    used = np.array(grid.shape) > 1
    if (spacing[used] < SHORTEST_MM).any():
        warnings.append(
            f"the true mask's NIfTI header gives voxels of under {SHORTEST_MM} mm; "
            "correct its unit to measure millimetres."
        )
        return None
    # What nibabel's np.eye(4) and SimpleITK's GetImageFromArray leave, whatever the scan's spacing was.
    if not given and np.array_equal(np.abs(grid.affine), np.eye(4)[:, [2, 1, 0, 3]]):
        warnings.append(
            "the true mask has an identity affine, which may be a placeholder; "
            "if its voxels do measure 1 mm, say so in a column called spacing."
        )
        return None
    directions = (grid.affine[:3, :3] / spacing)[:, used]
    if np.abs(np.triu(directions.T @ directions, 1)).max(initial=0) > _SKEW:
        warnings.append("the true mask's grid is sheared, as by a tilted gantry; resample it to measure millimetres.")
        return None
    if not grid.states_unit:
        warnings.append("the true mask's NIfTI header names no unit, so its spacing was taken to be in millimetres.")
    return tuple(spacing.tolist())


def _lengths(text: str) -> Spacing:
    """Up to three, as DICOM, Python or a person writes them. A comma is a decimal one only where there is no point."""
    text = text.lower().replace("mm", "")
    text = text.replace(",", " ") if "." in text else re.sub(r"(?<=\d),(?=\d)", ".", text)
    try:
        lengths = tuple(float(word) for word in re.split(r"""[\s\\,;x×\[\]()'"]+""", text) if word)
    except ValueError:
        return ()
    return lengths if len(lengths) <= 3 and all(SHORTEST_MM <= each <= LONGEST_MM for each in lengths) else ()


def _tags(image: str) -> dict[str, str]:
    try:
        return readable_tags(image, ("Rows", "Columns", *_TAGS)) if may_be_dicom(image) else {}
    except UnreadableError as error:
        raise CaseFailedError(str(error), by_endpoint=True) from error


def _dicom_size(tags: dict[str, str]) -> Size | None:
    rows, columns = (int(text) if (text := tags.get(tag, "")).isdecimal() else 0 for tag in ("Rows", "Columns"))
    return (rows, columns) if rows and columns else None
