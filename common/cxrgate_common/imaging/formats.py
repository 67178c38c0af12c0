"""Telling formats apart by content, and turning whatever a decoder does into one clear refusal."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from cxrgate_common.errors import ImageError
from cxrgate_common.imaging.limits import check_bytes
from cxrgate_common.imaging.quiet import quiet_decoders

Format = Literal["DICOM", "PNG", "JPEG", "TIFF"]
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
SNIFF_BYTES = 132

_SIGNATURES: dict[Format, tuple[bytes, ...]] = {
    "PNG": (PNG_SIGNATURE,),
    "JPEG": (b"\xff\xd8\xff",),
    "TIFF": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    # With no preamble, a file opens with a tag of group 0002 or 0008.
    "DICOM": (b"\x02\0\0\0", b"\x02\0\x01\0", b"\x08\0", b"\0\x08\0"),
}


def sniff(start: bytes) -> Format | None:
    # First, because a DICOM preamble may itself be a TIFF header.
    if start[128:SNIFF_BYTES] == b"DICM":
        return "DICOM"
    return next((name for name, signatures in _SIGNATURES.items() if start.startswith(signatures)), None)


def identify(data: bytes) -> Format:
    check_bytes(len(data))
    if not data:
        raise ImageError("the file is empty; copy it again.")
    found = sniff(data)
    if found is None and _is_nifti(data):
        raise ImageError("the file is NIfTI, which is not read; convert it to PNG.")
    if found is None:
        raise ImageError("the file is not a DICOM, PNG, JPEG or TIFF image; convert it to one of these.")
    return found


def _is_nifti(data: bytes) -> bool:
    if data.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            data = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(data[: 2**16], 348)
    return data[344:348] in (b"n+1\0", b"ni1\0") or data[4:8] in (b"n+2\0", b"ni2\0")


def truncated(name: Format) -> ImageError:
    return ImageError(f"the {name} file is truncated; copy or export it again.")


def damaged(name: Format) -> ImageError:
    return ImageError(f"the {name} file is damaged; copy or export it again.")


@contextmanager
def decoding(name: Format) -> Iterator[None]:
    """Decoders quote header values in their warnings and errors, so neither may get out, even as a cause."""
    try:
        with quiet_decoders():
            yield
    except ImageError:
        raise
    except MemoryError:
        raise ImageError(f"there is not enough memory to decode this {name} file; lower the concurrency.") from None
    except ImportError:
        raise  # a broken installation is not the image's fault
    except Exception:
        raise damaged(name) from None
