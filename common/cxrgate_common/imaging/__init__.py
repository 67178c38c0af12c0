"""The one path from a file's bytes to the pixels that a model sees. Decoders load on first use."""

from cxrgate_common.imaging.limits import MAX_IMAGE_BYTES
from cxrgate_common.imaging.masks import read_mask
from cxrgate_common.imaging.png import encode_png
from cxrgate_common.imaging.pool import off_loop
from cxrgate_common.imaging.rendering import Encoded, Rendered, dicom_tags, encode_for_chat, render, shrink

__all__ = [
    "MAX_IMAGE_BYTES",
    "Encoded",
    "Rendered",
    "dicom_tags",
    "encode_for_chat",
    "encode_png",
    "off_loop",
    "read_mask",
    "render",
    "shrink",
]
