"""Checks that the endpoint gives the scores that the vendor's own code gave."""

import re
from dataclasses import dataclass

import numpy as np

from cxrgate.check.checker import PREPROCESSING_FIX, Checker, NoAnswerError
from cxrgate.check.scores import classify, values_of
from cxrgate.errors import InputError
from cxrgate.options import TableSource
from cxrgate.runs import confirmation
from cxrgate.sources.locations import join
from cxrgate.sources.reading import in_waiting_thread, read_image
from cxrgate.tables.images import ImageIndex
from cxrgate.tables.predictions import Predictions
from cxrgate_common.v1 import gateway_pb2 as pb

_MOST_IMAGES = 50
# Another resize or range often moves a score by little more than this.
_LOOSEST_CONFIRMING_TOLERANCE = 0.01


@dataclass(frozen=True)
class VendorScores:
    path: TableSource
    images: str
    tolerance: float
    gateway: str | None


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
    ours, versions = np.empty_like(expected), set()
    for row, file in enumerate(files):
        if file is None:
            raise theirs.table.error(row, theirs.id_column, f"matches no file in {vendor.images}")
        response = await _classify_file(checker, join(vendor.images, file), list(columns))
        ours[row] = values_of(response.scores)
        versions.add(response.call.model_version)
    gaps = np.where(np.isnan(expected), -1, np.nan_to_num(np.abs(ours - expected), nan=np.inf))
    row, place = divmod(int(gaps.argmax()), len(columns))
    compared = int((gaps >= 0).sum())
    detail = (
        f"of {compared} scores on {len(files)} images, the furthest is {list(columns)[place]} on "
        f"{files[row]}: {ours[row, place]:.4f} against the file's {expected[row, place]:.4f}"
    )
    agree = bool(gaps.max() <= vendor.tolerance)
    if agree and np.nanmax(np.minimum(expected, 1 - expected)) <= vendor.tolerance:
        detail = f"every score in the file is within {vendor.tolerance:g} of 0 or 1, where wrong settings agree too"
        checker.warn("your scores", detail, "Give images with middling scores, or lower --tolerance.")
        return
    checker.note("your scores", agree, detail, PREPROCESSING_FIX)
    # What is guessed for a chat model, its cap on tokens, does not show in its scores.
    if confirmation.guessed(checker.model) and pb.CAPABILITY_CHAT not in checker.model.capabilities:
        try:
            if agree:
                _confirm(checker, vendor, compared, versions)
            else:
                confirmation.withdraw(checker.model, vendor.gateway)
        except OSError as error:
            detail = f"runs will not know of this result, since {error.filename} cannot be written ({error.strerror})"
            checker.warn("preprocessing", detail, "Set XDG_STATE_HOME to a folder that you can write.")


def _confirm(checker: Checker, vendor: VendorScores, compared: int, versions: set[str]) -> None:
    if vendor.tolerance > _LOOSEST_CONFIRMING_TOLERANCE:
        fix = f"Use a --tolerance of at most {_LOOSEST_CONFIRMING_TOLERANCE}."
        checker.warn("preprocessing", "still assumed, since so loose a tolerance confirms nothing", fix)
    elif not checker.model.version or versions != {checker.model.version}:
        fix = "Serve one numbered version, or set the preprocessing in a config."
        checker.warn("preprocessing", "still assumed, since the scores are not known to be of one version", fix)
    else:
        confirmation.confirm(checker.model, vendor.gateway, compared, vendor.tolerance)
        detail = f"confirmed for version {checker.model.version} with these settings, as its runs will say"
        checker.note("preprocessing", True, detail, PREPROCESSING_FIX)


async def _classify_file(checker: Checker, location: str, labels: list[str]) -> pb.ClassifyResponse:
    image = pb.Image(data=await in_waiting_thread(read_image, location))
    try:
        return await classify(checker, image, labels)
    except NoAnswerError as error:
        if error.kind == pb.FAILURE_KIND_BAD_IMAGE:
            raise InputError(f"{location}: {error}") from error
        raise
