"""Checks that the endpoint gives the scores that the vendor's own code gave."""

import re
from dataclasses import dataclass

import numpy as np

from cxrgate.check.checker import PREPROCESSING_FIX, Checker, NoAnswerError
from cxrgate.check.scores import classify, values_of
from cxrgate.errors import InputError
from cxrgate.options import TableSource
from cxrgate.sources.locations import join
from cxrgate.sources.reading import in_waiting_thread, read_image
from cxrgate.tables.images import ImageIndex
from cxrgate.tables.predictions import Predictions
from cxrgate_common.v1 import gateway_pb2 as pb

_MOST_IMAGES = 50


@dataclass(frozen=True)
class VendorScores:
    path: TableSource
    images: str
    tolerance: float


async def check_vendor_scores(checker: Checker, vendor: VendorScores) -> None:
    if pb.CAPABILITY_CLASSIFY not in checker.model.capabilities:
        raise InputError(f"--scores needs a model that scores findings, and {checker.name} does not.")
    theirs = Predictions(vendor.path)
    names = list(checker.model.labels) or [re.sub(r"^prob_", "", column) for column in theirs.score_columns]
    columns = {name: column for name in names if (column := theirs.column_for(name))}
    if not columns:
        raise InputError(f"{vendor.path} has no column for any of the model's labels: {', '.join(names)}.")
    expected = theirs.scores(list(columns.values()))[:_MOST_IMAGES]
    if np.isnan(expected).all():
        raise InputError(f"{vendor.path} holds no scores to compare with; fill in its columns.")
    files = ImageIndex(vendor.images).find(theirs.table, theirs.id_column)[:_MOST_IMAGES]
    ours = np.empty_like(expected)
    for row, file in enumerate(files):
        if file is None:
            raise theirs.table.error(row, theirs.id_column, f"matches no file in {vendor.images}")
        ours[row] = values_of((await _classify_file(checker, join(vendor.images, file), list(columns))).scores)
    gaps = np.where(np.isnan(expected), -1, np.nan_to_num(np.abs(ours - expected), nan=np.inf))
    row, place = divmod(int(gaps.argmax()), len(columns))
    detail = (
        f"of {int((gaps >= 0).sum())} scores on {len(files)} images, the furthest is {list(columns)[place]} on "
        f"{files[row]}: {ours[row, place]:.4f} against the file's {expected[row, place]:.4f}"
    )
    agree = bool(gaps.max() <= vendor.tolerance)
    if agree and np.nanmax(np.minimum(expected, 1 - expected)) <= vendor.tolerance:
        detail = f"every score in the file is within {vendor.tolerance:g} of 0 or 1, where wrong settings agree too"
        checker.warn("your scores", detail, "Give images with middling scores, or lower --tolerance.")
        return
    checker.note("your scores", agree, detail, PREPROCESSING_FIX)


async def _classify_file(checker: Checker, location: str, labels: list[str]) -> pb.ClassifyResponse:
    image = pb.Image(data=await in_waiting_thread(read_image, location))
    try:
        return await classify(checker, image, labels)
    except NoAnswerError as error:
        if error.kind == pb.FAILURE_KIND_BAD_IMAGE:
            raise InputError(f"{location}: {error}") from error
        raise
