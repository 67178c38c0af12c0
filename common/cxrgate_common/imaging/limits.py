"""Size limits, checked before any decoding. A large radiograph has 20 million pixels in 40 MB."""

from cxrgate_common.errors import ImageError

MAX_IMAGE_BYTES = 128 * 2**20
MAX_PIXELS = 64_000_000


def check_bytes(count: int) -> None:
    if count > MAX_IMAGE_BYTES:
        raise ImageError(f"the image holds more than the limit of {MAX_IMAGE_BYTES >> 20} MiB; export a smaller one.")


def check_pixels(height: int, width: int) -> None:
    if height < 1 or width < 1:
        raise ImageError("the image has no pixels; export it again.")
    if height * width > MAX_PIXELS:
        raise ImageError(f"the image has more than the limit of {MAX_PIXELS:,} pixels; export a smaller one.")
