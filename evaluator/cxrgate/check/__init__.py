"""A few calls that tell a vendor whether an endpoint is ready for a benchmark. Each kind of model has a module."""

from collections.abc import Awaitable, Callable
from itertools import islice
from pathlib import Path

from cxrgate.check.chat import check_chat
from cxrgate.check.chat_boxes import check_box_convention
from cxrgate.check.checker import Checker, CheckResult, NoAnswerError
from cxrgate.check.marks import check_marks
from cxrgate.check.masks import check_masks
from cxrgate.check.scores import check_scores
from cxrgate.check.vendor_scores import VendorScores, check_vendor_scores
from cxrgate.client import Client, background, connected
from cxrgate.errors import InputError
from cxrgate.options import CheckOptions, Model
from cxrgate.sources.locations import join
from cxrgate.sources.paths import InputPath
from cxrgate.sources.reading import list_folder, read_image
from cxrgate.task.questioning import generation_message
from cxrgate_common.imaging.formats import SNIFF_BYTES, sniff
from cxrgate_common.v1 import gateway_pb2 as pb

__all__ = ["CheckResult", "check_model"]

_OWN_IMAGES = 3
_CHECKS: dict[pb.Capability.ValueType, Callable[[Checker], Awaitable[None]]] = {
    pb.CAPABILITY_CHAT: check_chat,
    pb.CAPABILITY_CLASSIFY: check_scores,
    pb.CAPABILITY_SEGMENT: check_masks,
}


def check_model(model: Model, options: CheckOptions) -> list[CheckResult]:
    own_images = _first_images(options.images) if options.images and not options.scores else []
    vendor = None
    if options.scores:
        beside = options.scores.parent if isinstance(options.scores, InputPath) else Path()
        vendor = VendorScores(options.scores, options.images or str(beside), options.tolerance, model.gateway)
    with connected(model) as client:
        generation = generation_message(options.generation)
        return background.wait_for(_check(client, model.name, generation, vendor, own_images))


def _first_images(folder: str) -> list[pb.Image]:
    files = (read_image(join(folder, name)) for name in list_folder(folder) if not name.endswith("DICOMDIR"))
    images = list(islice((pb.Image(data=data) for data in files if sniff(data[:SNIFF_BYTES])), _OWN_IMAGES))
    if len(images) < _OWN_IMAGES:
        raise InputError(f"{folder} holds fewer than {_OWN_IMAGES} images; add some, or leave --images out.")
    return images


async def _check(
    client: Client, name: str, generation: pb.Generation, vendor: VendorScores | None, own_images: list[pb.Image]
) -> list[CheckResult]:
    model = await client.describe(name)
    checker = Checker(client, name, model, generation)
    checker.own_images = own_images
    try:
        if model.HasField("failure"):
            raise NoAnswerError(model.failure)
        if own_images and not {pb.CAPABILITY_CLASSIFY, pb.CAPABILITY_DETECT} & set(model.capabilities):
            raise InputError(f"--images needs a model that scores or marks findings, and {name} does not.")
        for capability, check in _CHECKS.items():
            if capability in model.capabilities:
                await check(checker)
        if {pb.CAPABILITY_CHAT, pb.CAPABILITY_DETECT} & set(model.capabilities):
            await _check_marking(checker)
        if vendor:
            await check_vendor_scores(checker, vendor)
    except NoAnswerError as error:
        checker.note_failure(error)
    if not checker.results:
        fix = "Have the backend list its capabilities, or use the gateway's version of cxrgate."
        checker.note("answers", False, "the model offers no call that can be checked", fix)
    assumed = [f"{each.name} = {each.value}" for each in model.settings if each.source == pb.SETTING_SOURCE_ASSUMED]
    if assumed and not vendor:
        fix = "Confirm them with --scores, or set them in a config."
        fix = fix if pb.CAPABILITY_CLASSIFY in model.capabilities else "Set them in a config."
        checker.warn("preprocessing", f"assumed {', '.join(assumed)}", fix)
    return checker.results


async def _check_marking(checker: Checker) -> None:
    model = await checker.client.describe(checker.name, pb.CAPABILITY_DETECT)
    if model.HasField("failure"):
        raise NoAnswerError(model.failure)
    if any(each.name == "boxes.format" for each in model.settings):
        await check_box_convention(checker, model)
    elif pb.CAPABILITY_DETECT in model.capabilities:
        await check_marks(checker, model)
