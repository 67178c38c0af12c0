"""The view of each image, such as PA or LATERAL, and which images `--views` keeps."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.phrasing import some
from cxrgate.tables.attributes import Attributes
from cxrgate.tables.layouts import COMMON_ATTRIBUTES
from cxrgate.tables.patients import is_no_id
from cxrgate.tables.table import coded
from cxrgate_common.labels import label_key

# CheXpert leaves `AP/PA` blank for a lateral image, so `Frontal/Lateral` comes after it.
VIEW_COLUMNS = (*COMMON_ATTRIBUTES["view"], "ViewPosition_DICOM", "Frontal/Lateral")
_FAMILY = {"PA": "FRONTAL", "AP": "FRONTAL"} | dict.fromkeys(["LL", "RL", "L", "LAT"], "LATERAL")
_STANDARD = {*_FAMILY, *_FAMILY.values(), "RLD", "LLD", "RLO", "LLO"}


def view_columns(attributes: Attributes) -> list[str]:
    return [name for usual in VIEW_COLUMNS for name in attributes if label_key(name) == label_key(usual)]


def read_views(attributes: Attributes, rows: int) -> NDArray[np.object_]:
    """Each image's view in capitals, from the first column that has it; blank where unknown."""
    views = np.full(rows, "", object)
    for name in reversed(view_columns(attributes)):
        values, places = coded(attributes[name])
        own = np.array(["" if is_no_id(value) or value.upper() == "UNK" else value.upper() for value in values], object)
        views = np.where(own[places] == "", views, own[places])
    return views


def family_of(view: str) -> str | None:
    """FRONTAL, LATERAL, or None for any other view."""
    name = view.strip().upper()
    return name if name in _FAMILY.values() else _FAMILY.get(name)


def in_views(views: NDArray[np.object_], asked: Sequence[str]) -> NDArray[np.bool_]:
    """An image of unknown view is kept, since the product may be meant for it."""
    if not asked:
        return np.ones(len(views), bool)
    present = sorted(set(views) - {""})
    if not present:
        raise InputError(
            "--views needs each image's view. Add a column called 'view' to the label file, "
            "or give --images with DICOM files that have the tag ViewPosition."
        )
    if unknown := [name for name in asked if name not in _STANDARD and name not in present]:
        raise InputError(f"--views {unknown[0]} is no view. The images' views are {some(present, 20)}.")
    kept = [view for view in present if _is_among(view, asked)]
    if not kept:
        raise InputError(f"No image has a view of --views {','.join(asked)}. Their views are {some(present, 20)}.")
    return has_view(views, ["", *kept])


def has_view(views: NDArray[np.object_], names: Collection[str]) -> NDArray[np.bool_]:
    return np.fromiter(map(set(names).__contains__, views), bool, len(views))


def _is_among(view: str, asked: Sequence[str]) -> bool:
    """FRONTAL takes in PA and AP, and an image that is only known to be frontal may be either."""
    return view in asked or _FAMILY.get(view) in asked or view in map(_FAMILY.get, asked)
