"""The gateway that `cxrgate serve` runs, called in this process with the same messages."""

from collections.abc import Awaitable, Sequence
from pathlib import Path
from typing import TypeVar

from cxrgate.client.base import ImagesFrom
from cxrgate.errors import InputError
from cxrgate.options import Model
from cxrgate_common.errors import GatewayError
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.config import load_config, single_model_config
from cxrgate_gateway.errors import ConfigError
from cxrgate_gateway.gateway import Gateway

T = TypeVar("T")


async def _translated(call: Awaitable[T]) -> T:
    try:
        return await call
    except GatewayError as error:
        raise InputError(str(error)) from error


def _with_images(request: pb.ChatRequest, images: Sequence[bytes]) -> pb.ChatRequest:
    if not images:
        return request
    whole = pb.ChatRequest()
    whole.CopyFrom(request)
    for data in images:
        whole.new_images.add(data=data)
    return whole


class _Chat:
    def __init__(self, gateway: Gateway) -> None:
        self._conversation = gateway.conversation()
        self._carried = 0

    async def turn(self, request: pb.ChatRequest, images_from: ImagesFrom) -> pb.ChatResponse:
        request = _with_images(request, await images_from(self._carried))
        self._carried += len(request.new_images)
        work = self._conversation.turn(request)
        del request  # or its images would be held twice while the model works
        return await _translated(work)

    async def aclose(self) -> None:
        """Nothing is held but memory."""


class EmbeddedClient:
    held_file_weight = 1.0

    def __init__(self, model: Model) -> None:
        try:
            if model.config:
                config = load_config(Path(model.config))
            else:
                config = single_model_config(model.name, model.endpoint or "", api_key_env=model.api_key_env)
            self._gateway = Gateway(config)
        except ConfigError as error:
            raise InputError(str(error)) from error

    async def describe(self, name: str, purpose: pb.Capability.ValueType = pb.CAPABILITY_UNSPECIFIED) -> pb.Model:
        request = pb.DescribeModelRequest(model=name, purpose=purpose)
        return (await _translated(self._gateway.describe_model(request))).model

    def chat(self) -> _Chat:
        return _Chat(self._gateway)

    async def classify(self, request: pb.ClassifyRequest, file: bytes | None = None) -> pb.ClassifyResponse:
        return await _translated(self._gateway.classify(request, file))

    async def segment(self, request: pb.SegmentRequest, file: bytes | None = None) -> pb.SegmentResponse:
        return await _translated(self._gateway.segment(request, file))

    async def detect(self, request: pb.DetectRequest, file: bytes | None = None) -> pb.DetectResponse:
        return await _translated(self._gateway.detect(request, file))

    async def aclose(self) -> None:
        await self._gateway.aclose()
