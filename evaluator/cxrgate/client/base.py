"""What both kinds of client offer."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from cxrgate_common.v1 import gateway_pb2 as pb

ImagesFrom = Callable[[int], Awaitable[Sequence[bytes]]]
"""Loads a conversation's images from a place on. A stream asks for those that it has not carried."""


class ChatStream(Protocol):
    async def turn(self, request: pb.ChatRequest, images_from: ImagesFrom) -> pb.ChatResponse: ...

    async def aclose(self) -> None: ...


class Client(Protocol):
    """A `file` stands for `request.image.data`, which protobuf would copy on the way in and again on the way out."""

    held_file_weight: float
    """How many times over a file counts in a run's memory budget, while its call waits for the reply."""

    async def describe(self, name: str, purpose: pb.Capability.ValueType = pb.CAPABILITY_UNSPECIFIED) -> pb.Model: ...

    def chat(self) -> ChatStream: ...

    async def classify(self, request: pb.ClassifyRequest, file: bytes | None = None) -> pb.ClassifyResponse: ...

    async def segment(self, request: pb.SegmentRequest, file: bytes | None = None) -> pb.SegmentResponse: ...

    async def detect(self, request: pb.DetectRequest, file: bytes | None = None) -> pb.DetectResponse: ...

    async def aclose(self) -> None: ...
