"""Takes an instance out of a multipart reply (RFC 2046 5.1.1), which dicomweb-client would copy four times over."""

import errno
from email.message import Message


def only_part(content_type: str, body: bytes) -> bytes:
    header = Message()
    header["Content-Type"] = content_type
    if header.get_content_type() != "multipart/related":
        raise OSError(errno.EPROTO, f"The PACS sends an instance as {header.get_content_type()}, not multipart/related")
    if not (boundary := header.get_boundary()):
        return body  # some servers send one file bare
    delimiter, parts = f"\r\n--{boundary}".encode(), []
    # The first may have no line before it.
    end = -2 if body.startswith(delimiter[2:]) else body.find(delimiter)
    while end != -1 and not body.startswith(b"--", end + len(delimiter)):
        start = body.find(b"\r\n\r\n", end + len(delimiter))
        if start == -1:
            break
        end = body.find(delimiter, start + 2)
        parts.append(slice(start + 4, len(body) if end == -1 else end))
    if len(parts) != 1:
        raise OSError(errno.EPROTO, f"The PACS sends {len(parts)} files for one instance")
    return body[parts[0]]
