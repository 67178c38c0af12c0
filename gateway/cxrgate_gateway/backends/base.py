"""The seam between the gateway and a kind of model server.

A backend makes one attempt and raises `BackendError` when it fails. Limits, deadlines, retries, timing and
metrics are the gateway's, and so is scoring findings with a model that can only chat.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.errors import BackendError


@dataclass(frozen=True, slots=True)
class ChatImage:
    """A PNG or JPEG of pixels alone, made once for the whole conversation."""

    media_type: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Turn:
    role: str
    text: str
    images: tuple[ChatImage, ...] = ()
    # A hint: several questions on one image then share a prefix, which a server can cache.
    images_first: bool = False


class Backend(ABC):
    """Responses carry `call.model_version`, token counts and warnings; the gateway fills in the rest of `call`."""

    @abstractmethod
    async def describe(self) -> pb.Model:
        """Asks the server what the model is now, which also proves that it is there."""

    @abstractmethod
    async def aclose(self) -> None: ...

    async def chat(self, turns: Sequence[Turn], generation: pb.Generation) -> pb.ChatResponse:
        raise BackendError(pb.FAILURE_KIND_MISCONFIGURED, "This model cannot chat.")

    async def classify(self, image: bytes, findings: Sequence[pb.Finding]) -> pb.ClassifyResponse:
        """`image` is the client's file; an unreadable one raises `ImageError`."""
        raise BackendError(pb.FAILURE_KIND_MISCONFIGURED, "This model cannot score findings.")

    async def segment(self, image: bytes) -> pb.SegmentResponse:
        raise BackendError(pb.FAILURE_KIND_MISCONFIGURED, "This model cannot segment.")
