"""Takes an instance out of a multipart reply (RFC 2046 5.1.1), which dicomweb-client would copy four times over."""

import errno
import re
from collections.abc import Iterator

_BOUNDARY = re.compile(r';\s*boundary="*([^";]+)', re.IGNORECASE)
_END_OF_HEADERS = b"\r\n\r\n"
_NO_PART = re.compile(rb"--(?!\S)|\s*+\Z")


def only_part(content_type: str, body: bytes) -> bytes:
    if (kind := content_type.partition(";")[0].strip().lower()) != "multipart/related":
        raise OSError(errno.EPROTO, f"The PACS sends an instance as {kind or 'no type'}, not as multipart/related")
    if not (boundary := _BOUNDARY.search(content_type)):
        return body  # some servers send one file bare
    parts = list(_parts(body, f"\r\n--{boundary[1].strip()}".encode()))
    if len(parts) != 1:
        raise OSError(errno.EPROTO, f"The PACS sends {len(parts)} files for one instance")
    return body[parts[0]]


def _parts(body: bytes, delimiter: bytes) -> Iterator[slice]:
    """Where each one's content lies. The opening and the closing delimiter may be missing."""
    start = 0
    while start <= len(body):
        end = found if (found := body.find(delimiter, start)) >= 0 else len(body)
        if not (start and _NO_PART.match(body, start, end)):
            if (blank_line := body.find(_END_OF_HEADERS, start, end)) >= 0:
                yield slice(blank_line + len(_END_OF_HEADERS), end)
            elif start:  # or it is a preamble
                raise OSError(errno.EPROTO, "The PACS sends a damaged multipart reply")
        start = end + len(delimiter)
