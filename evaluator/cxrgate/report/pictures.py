"""A case's image, small enough to embed."""

import base64
import io
from os import PathLike, fspath

_SIDE = 768


def picture(path: str | PathLike[str]) -> str | None:
    """A data URL of the pixels alone, with none of the file's headers; None if the file is gone or unreadable."""
    from PIL import Image

    from cxrgate.sources.reading import UnreadableError, read_image
    from cxrgate_common import imaging
    from cxrgate_common.errors import ImageError

    try:
        pixels = imaging.render(read_image(fspath(path))).pixels
    except (UnreadableError, ImageError):
        return None
    encoded = io.BytesIO()
    # Full colour resolution keeps the thin outlines and points of an overlay.
    Image.fromarray(imaging.shrink(pixels, _SIDE)).save(encoded, "JPEG", quality=85, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
