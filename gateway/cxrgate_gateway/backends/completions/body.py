"""Writes a request body from ready parts, so that no image is ever scanned, escaped or copied."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

import httpx
import orjson

from cxrgate_gateway.backends.base import Turn

# Below this, a copy costs less than another write to the socket.
_WORTH_ITS_OWN_WRITE = 32 << 10


def messages_of(turns: Sequence[Turn], detail: str | None) -> Any:
    """The same messages as objects, for a library that writes its own body."""
    return orjson.loads(b"".join(RequestBody("", turns, {}, detail).parts))["messages"]


class RequestBody(httpx.AsyncByteStream):
    """The same turns always give the same bytes, which keeps a server's prefix cache warm."""

    def __init__(self, model: str, turns: Sequence[Turn], fields: dict[str, Any], detail: str | None) -> None:
        self.parts: list[bytes] = []
        self._pending = bytearray(b'{"model":%b,"messages":[' % orjson.dumps(model))
        self._image_end = b'","detail":%b}}' % orjson.dumps(detail) if detail else b'"}}'
        for place, turn in enumerate(turns):
            self._pending += b'%b{"role":"%b","content":' % (b"," if place else b"", turn.role.encode())
            self._add_content(turn)
            self._pending += b"}"
        self._pending += b"]," + orjson.dumps(fields)[1:] if fields else b"]}"
        self.parts.append(bytes(self._pending))
        self.length = sum(map(len, self.parts))

    def _add_content(self, turn: Turn) -> None:
        if not turn.images:
            self._pending += orjson.dumps(turn.text)
            return
        text = orjson.dumps({"type": "text", "text": turn.text})
        self._pending += b"[%b," % text if turn.text and not turn.images_first else b"["
        for place, image in enumerate(turn.images):
            self._pending += b"," if place else b""
            self._pending += b'{"type":"image_url","image_url":{"url":"data:%b;base64,' % image.media_type.encode()
            if len(image.base64) < _WORTH_ITS_OWN_WRITE:
                self._pending += image.base64
            else:
                self.parts += (bytes(self._pending), image.base64)
                self._pending.clear()
            self._pending += self._image_end
        self._pending += b",%b]" % text if turn.text and turn.images_first else b"]"

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for part in self.parts:
            yield part
