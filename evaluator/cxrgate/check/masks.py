"""Checks a model that segments."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cxrgate.check.checker import PREPROCESSING_FIX, RANDOMNESS_FIX, Checker
from cxrgate_common.v1 import gateway_pb2 as pb


async def check_masks(checker: Checker) -> None:
    masks = [await _mask(checker, image) for image in checker.pictures[:3]]
    kinds = len({mask.tobytes() for mask in masks})
    checker.note("masks differ", kinds > 1, f"three unlike pictures gave {kinds} different masks", PREPROCESSING_FIX)
    # A blank mask comes out the same however much the model's scores vary.
    outlined = next((place for place, mask in enumerate(masks) if np.ptp(mask)), None)
    if outlined is None:
        checker.warn("repeats itself", "every mask was blank, so there was no outline to compare", PREPROCESSING_FIX)
        return
    same = np.array_equal(masks[outlined], await _mask(checker, checker.pictures[outlined]))
    detail = f"one picture, twice: {'the same' if same else 'another'} mask"
    checker.note("repeats itself", same, detail, RANDOMNESS_FIX, "warn")


async def _mask(checker: Checker, image: pb.Image) -> NDArray[np.uint8]:
    response = checker.answer(await checker.client.segment(pb.SegmentRequest(model=checker.name, image=image)))
    return np.array(Image.open(io.BytesIO(response.mask_png)), np.uint8)
