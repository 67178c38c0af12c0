"""A slice of a NIfTI volume with two masks' outlines on it, small enough to embed."""

import base64
import contextlib
from collections.abc import Sequence
from os import PathLike, fspath

_SIDE = 420
_TRUE, _PREDICTED, _BOTH = (60, 160, 255), (255, 150, 0), (255, 255, 255)


def volume_slice(image: PathLike[str], masks: Sequence[PathLike[str]], values: Sequence[int], index: int) -> str | None:
    """A data URL, or None if a mask is unreadable. `masks` are the true one, whose slice it is, and the predicted one.

    No `values` means all but zero. The outlines are on black if the scan is not there.
    """
    import numpy as np
    from scipy.ndimage import binary_erosion

    from cxrgate.sources.reading import UnreadableError
    from cxrgate.sources.volumes import open_volume
    from cxrgate_common.errors import ImageError
    from cxrgate_common.imaging import encode_png
    from cxrgate_common.imaging.slices import axial_plane

    plane, outlines = None, []
    try:
        for mask in masks:
            with open_volume(fspath(mask)) as volume:
                plane = plane or axial_plane(volume.grid, _SIDE, index)
                labels = np.rint(plane.values(volume))
            region = np.isin(labels, values) if values else labels > 0
            outlines.append(region & ~binary_erosion(region, iterations=2))
    except (UnreadableError, ImageError):
        return None
    assert plane is not None
    pixels = np.zeros((*plane.shape, 3), np.uint8)
    with contextlib.suppress(UnreadableError, ImageError), open_volume(fspath(image)) as volume:
        pixels[:] = plane.grey(volume)[..., None]
    true, predicted = outlines
    pixels[true], pixels[predicted], pixels[true & predicted] = _TRUE, _PREDICTED, _BOTH
    return f"data:image/png;base64,{base64.b64encode(encode_png(pixels)).decode()}"
