"""Writes a request body from ready parts, so that no image is ever scanned, escaped or held twice."""

from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

import orjson
import pybase64

from cxrgate_gateway.backends.base import Turn

# Base64 is made as the socket takes it, in pieces that stay in the cache. Larger ones were measured to cost more.
# A multiple of three bytes needs no padding.
_PIECE_BYTES = 3 << 15


def messages_of(turns: Sequence[Turn], detail: str | None) -> Any:
    """The same messages as objects, for a library that writes its own body."""
    return orjson.loads(RequestBody("", turns, {}, detail).whole())["messages"]


class RequestBody:
    """The JSON of one request. The same turns always give the same bytes, which keeps a server's prefix cache warm."""

    def __init__(self, model: str, turns: Sequence[Turn], fields: dict[str, Any], detail: str | None) -> None:
        # Each image, after the JSON that comes before it.
        self._images: list[tuple[bytes, bytes]] = []
        self._rest = bytearray(b'{"model":%b,"messages":[' % orjson.dumps(model))
        self._image_end = b'","detail":%b}}' % orjson.dumps(detail) if detail else b'"}}'
        for place, turn in enumerate(turns):
            self._rest += b'%b{"role":"%b","content":' % (b"," if place else b"", turn.role.encode())
            self._add_content(turn)
            self._rest += b"}"
        self._rest += b"]," + orjson.dumps(fields)[1:] if fields else b"]}"
        self.length = len(self._rest) + sum(len(text) + (len(image) + 2) // 3 * 4 for text, image in self._images)

    @property
    def is_small(self) -> bool:
        return self.length <= _PIECE_BYTES

    def whole(self) -> bytes:
        return b"".join(self._pieces())

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for piece in self._pieces():
            yield piece

    def _add_content(self, turn: Turn) -> None:
        if not turn.images:
            self._rest += orjson.dumps(turn.text)
            return
        text = orjson.dumps({"type": "text", "text": turn.text})
        self._rest += b"[%b," % text if turn.text and not turn.images_first else b"["
        for place, image in enumerate(turn.images):
            self._rest += b"," if place else b""
            self._rest += b'{"type":"image_url","image_url":{"url":"data:%b;base64,' % image.media_type.encode()
            self._images.append((bytes(self._rest), image.data))
            self._rest = bytearray(self._image_end)
        self._rest += b",%b]" % text if turn.text and turn.images_first else b"]"

    def _pieces(self) -> Iterator[bytes]:
        for text, image in self._images:
            view = memoryview(image)
            # Joined, since a copy costs less than another write to the socket.
            yield text + pybase64.b64encode(view[:_PIECE_BYTES])
            for start in range(_PIECE_BYTES, len(view), _PIECE_BYTES):
                yield pybase64.b64encode(view[start : start + _PIECE_BYTES])
        yield bytes(self._rest)
