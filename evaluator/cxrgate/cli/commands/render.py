"""`cxrgate render`: see what a model sees."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from cxrgate.cli.app import PREPARE, app

logger = logging.getLogger(__name__)


@app.command(rich_help_panel=PREPARE)
def render(
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="A DICOM, PNG, JPEG or TIFF file.")],
    out: Annotated[Path, typer.Argument(metavar="OUT.png", help="The PNG to write.")],
    max_side: Annotated[
        int | None, typer.Option(min=1, metavar="PIXELS", help="Shrink the longer side to this.")
    ] = None,
) -> None:
    """Write an image as the 8-bit picture that the gateway makes of it."""
    from cxrgate.errors import InputError
    from cxrgate.outputs import refuse_overwriting
    from cxrgate_common import imaging
    from cxrgate_common.errors import ImageError

    if not image.exists() or image.is_dir():
        raise InputError(f"{image} is not a file; give the path of one DICOM, PNG, JPEG or TIFF image.")
    if out.suffix.lower() != ".png":
        raise InputError(f"{out} would hold a PNG; give it a name that ends in .png.")
    if out.exists() and out.samefile(image):
        raise InputError(f"{out} is the image itself; write to another name, so that the original is kept.")
    refuse_overwriting(out)
    with image.open("rb") as file:
        data = file.read(imaging.MAX_IMAGE_BYTES + 1)
    try:
        rendered = imaging.render(data)
    except ImageError as error:
        raise InputError(f"{image}: {error}") from error
    for warning in rendered.warnings:
        logger.warning("%s: %s", image, warning)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(imaging.encode_png(imaging.shrink(rendered.pixels, max_side)))
