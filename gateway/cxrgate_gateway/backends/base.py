"""What the gateway needs from a kind of model server.

A backend makes one attempt and raises `BackendError` when it fails. Limits, deadlines, retries, timing and
metrics are the gateway's, and so is scoring or marking findings with a model that can only chat.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from cxrgate_common import imaging
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.errors import misconfigured

if TYPE_CHECKING:
    from cxrgate_gateway.backends.config import ModelConfig

Config = TypeVar("Config", bound="ModelConfig")

# Empty at a call's first attempt. What a backend puts in it, such as a job that it submitted, is there at a retry.
kept_for_retries: ContextVar[dict[str, Any]] = ContextVar("kept_for_retries")


@dataclass(frozen=True, slots=True)
class ChatImage:
    """A PNG or JPEG of pixels alone, made once for the whole conversation."""

    media_type: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Turn:
    """One message of a conversation. The role is `system`, `user` or `assistant`."""

    role: str
    text: str
    images: tuple[ChatImage, ...] = ()
    # A hint: several questions on one image then share a prefix, which a server can cache.
    images_first: bool = False


class ModelCalls:
    """The calls that a model can answer. Each is refused unless a subclass defines it.

    A response carries `call.model_version`, token counts and warnings; the gateway fills in the rest of `call`.
    """

    async def chat(self, turns: Sequence[Turn], generation: pb.Generation) -> pb.ChatResponse:
        raise misconfigured("This model cannot chat.")

    async def classify(self, image: bytes, findings: Sequence[pb.Finding]) -> pb.ClassifyResponse:
        """One score for each finding, in order. `image` is the client's file, headers and all: see `Backend.render`."""
        raise misconfigured("This model cannot score findings.")

    async def classify_study(self, images: Sequence[pb.Image], findings: Sequence[pb.Finding]) -> pb.ClassifyResponse:
        """As `classify`, for a study's images with their views. Define it if `describe` sets `takes_studies`."""
        raise misconfigured("This model takes one image at a time, not a whole study.")

    async def explain(self, image: bytes, findings: Sequence[pb.Finding]) -> pb.ClassifyResponse:
        """As `classify`, with an `explanation` if the model's config says how its replies are read."""
        return await self.classify(image, findings)

    async def segment(self, image: bytes) -> pb.SegmentResponse:
        raise misconfigured("This model cannot segment.")

    async def detect(self, image: bytes, findings: Sequence[pb.Finding]) -> pb.DetectResponse:
        """One detection for each finding, in order, and the image's size."""
        raise misconfigured("This model cannot mark findings.")

    async def explain_marks(self, image: bytes, findings: Sequence[pb.Finding]) -> pb.DetectResponse:
        """What `explain` is to `classify`, for `detect`."""
        return await self.detect(image, findings)


class Backend(ModelCalls, ABC, Generic[Config]):
    """Calls one configured model. It is made on the event loop, and raises `ConfigError` for a missing file."""

    # What every model of this backend can do. Empty when only the server can say, through `describe`.
    capabilities: ClassVar[Sequence[pb.Capability.ValueType]] = ()

    # True sends a study of one image to `classify_study` too, when its view is known.
    needs_views: ClassVar[bool] = False

    # For a model that marks other findings than those that `describe` lists.
    marked_labels: Sequence[str] = ()

    def __init__(self, config: Config) -> None:
        self.config = config

    @abstractmethod
    async def describe(self) -> pb.Model:
        """Asks the server what the model is now, which also proves that it is there.

        The settings must hold whatever can change an answer, since they decide whether a run is resumed.
        The gateway adds `endpoint` and `model`.
        """

    async def aclose(self) -> None:
        """Closes any connection."""

    @staticmethod
    async def render(image: bytes) -> imaging.Rendered:
        """The 8-bit `pixels` of a client's file, and any `warnings`. An unreadable file raises `ImageError`."""
        return await imaging.off_loop(imaging.render, image)
