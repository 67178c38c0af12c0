"""A gateway over gRPC. Calls are spread over its replicas, and made again when one is lost."""

import asyncio
import contextlib
import ipaddress
import os
import random
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from cxrgate.client.base import ImagesFrom
from cxrgate.client.serialising import serialised
from cxrgate.errors import IncompleteError, InputError
from cxrgate.files import read_text
from cxrgate.options import Model
from cxrgate_common.cores import usable_cores
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_common.v1.gateway_pb2_grpc import GatewayServiceStub
from cxrgate_common.wire import CLIENT_OPTIONS, CONFIGURATIONS_KEY, CONFIGURATIONS_VARIABLE, SERVICE_NAME

T = TypeVar("T")
Response = TypeVar("Response", pb.ClassifyResponse, pb.SegmentResponse, pb.DetectResponse)

TOKEN_VARIABLE = "CXRGATE_GATEWAY_TOKEN"
RESTART_SECONDS = 30.0

_BALANCING = {
    "grpc.lb_policy_name": "round_robin",
    "grpc.initial_reconnect_backoff_ms": 200,
    "grpc.max_reconnect_backoff_ms": 2000,
    "grpc.dns_min_time_between_resolutions_ms": 2000,
    # Otherwise gRPC asks DNS for TXT records, and sends our hop through any proxy that is set for the web.
    "grpc.service_config_disable_resolution": 1,
    "grpc.enable_http_proxy": 0,
}
# A replica that is killed or drained ends its calls in any of these ways.
_LOST = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED, grpc.StatusCode.INTERNAL, grpc.StatusCode.UNKNOWN)


class _StreamEndedError(Exception):
    pass


def _target(address: str) -> str:
    if address.startswith(("dns:", "ipv4:", "ipv6:", "unix:")):
        return address
    places = [place.strip().rpartition(":") for place in address.split(",")]
    if "://" in address or not all(host and port.isdigit() for host, _, port in places):
        raise InputError(f"--gateway takes HOST:PORT, not {address}; a model server's URL goes after --endpoint.")
    if len(places) == 1:
        return f"dns:///{address}"
    try:
        return "ipv4:" + ",".join(f"{ipaddress.IPv4Address(host)}:{port}" for host, _, port in places)
    except ValueError:
        raise InputError(
            "Several gateways must be given by IPv4 address, or by one name that resolves to all."
        ) from None


def _credentials(model: Model) -> grpc.ChannelCredentials | None:
    def pem(path: Path | str | None) -> bytes | None:
        return read_text(Path(path)).encode() if path else None

    if bool(model.gateway_cert) != bool(model.gateway_key):
        raise InputError("Mutual TLS needs both --gateway-cert and --gateway-key.")
    if not (model.gateway_tls or model.gateway_ca or model.gateway_cert):
        return None
    return grpc.ssl_channel_credentials(pem(model.gateway_ca), pem(model.gateway_key), pem(model.gateway_cert))


def _token_metadata(model: Model) -> tuple[tuple[str, str], ...]:
    file = model.gateway_token_file
    token = (read_text(Path(file)) if file else os.environ.get(TOKEN_VARIABLE, "")).strip()
    if not (token.isascii() and token.isprintable()):
        raise InputError(f"{file or TOKEN_VARIABLE} must hold one token, on one line of ASCII.")
    return (("authorization", f"Bearer {token}"),) if token else ()


class RemoteClient:
    held_file_weight = 1.5  # for gRPC's copies, at both ends

    def __init__(self, model: Model, address: str) -> None:
        self._address = address
        self._first_wait = model.gateway_wait
        self.metadata = _token_metadata(model)
        if configurations := os.environ.get(CONFIGURATIONS_VARIABLE):
            self.metadata += ((CONFIGURATIONS_KEY, configurations),)
        target, credentials = _target(address), _credentials(model)
        options = list((dict(CLIENT_OPTIONS) | _BALANCING).items())
        self._channel = (
            grpc.aio.secure_channel(target, credentials, options)
            if credentials
            else grpc.aio.insecure_channel(target, options)
        )
        # On its way an image is in memory three times over, so only a few turns are sent at once.
        self.sending = asyncio.Semaphore(2 * usable_cores())
        self.stub = GatewayServiceStub(self._channel)
        self.open_chat: grpc.aio.StreamStreamMultiCallable[bytes, pb.ChatResponse] = self._channel.stream_stream(
            f"/{SERVICE_NAME}/Chat", response_deserializer=pb.ChatResponse.FromString
        )

    async def describe(self, name: str, purpose: pb.Capability.ValueType = pb.CAPABILITY_UNSPECIFIED) -> pb.Model:
        request = pb.DescribeModelRequest(model=name, purpose=purpose)
        try:
            response = await self.persist(
                lambda: self.stub.DescribeModel(request, metadata=self.metadata, timeout=120), self._first_wait
            )
        except IncompleteError as error:
            raise InputError(str(error)) from error
        return response.model

    def chat(self) -> "_Chat":
        return _Chat(self)

    def classify(
        self, request: pb.ClassifyRequest, file: bytes | None = None
    ) -> Coroutine[Any, Any, pb.ClassifyResponse]:
        return self._call("Classify", request, file, pb.ClassifyResponse)

    def segment(self, request: pb.SegmentRequest, file: bytes | None = None) -> Coroutine[Any, Any, pb.SegmentResponse]:
        return self._call("Segment", request, file, pb.SegmentResponse)

    def detect(self, request: pb.DetectRequest, file: bytes | None = None) -> Coroutine[Any, Any, pb.DetectResponse]:
        return self._call("Detect", request, file, pb.DetectResponse)

    async def aclose(self) -> None:
        await self._channel.close()

    async def _call(self, method: str, request: Message, file: bytes | None, response_type: type[Response]) -> Response:
        message = serialised(request, "image", [] if file is None else [file])
        del file  # The callers are no coroutines, so nothing holds it while the model works.
        call: grpc.aio.UnaryUnaryMultiCallable[bytes, Response] = self._channel.unary_unary(
            f"/{SERVICE_NAME}/{method}", response_deserializer=response_type.FromString
        )
        return await self.persist(lambda: call(message, metadata=self.metadata))

    async def persist(self, attempt: Callable[[], Awaitable[T]], patience: float | None = None) -> T:
        if patience is None:
            patience = max(RESTART_SECONDS, self._first_wait)
        deadline, pause = None, 0.02
        while True:
            try:
                return await attempt()
            except _StreamEndedError:
                reason = "it closed the stream"
            except grpc.aio.AioRpcError as error:
                if error.code() not in _LOST:
                    raise self._refusal(error) from error
                reason = (error.details() or error.code().name).rpartition("last error: ")[2]
                if reason.startswith("Unexpected <class"):
                    raise IncompleteError(
                        f"The gateway at {self._address} had a fault of its own; see its log."
                    ) from error
            deadline = deadline or time.monotonic() + patience
            if time.monotonic() >= deadline:
                raise IncompleteError(
                    f"Cannot reach the gateway at {self._address} ({reason}); "
                    "check that `cxrgate serve` runs there, and that both ends agree on TLS."
                )
            await asyncio.sleep(pause * random.uniform(0.5, 1.5))
            pause = min(pause * 2, 0.5)

    def _refusal(self, error: grpc.aio.AioRpcError) -> InputError:
        if error.code() == grpc.StatusCode.UNAUTHENTICATED:
            return InputError(
                f"The gateway at {self._address} wants a valid token; set {TOKEN_VARIABLE} or --gateway-token-file."
            )
        if error.code() == grpc.StatusCode.UNIMPLEMENTED:
            return InputError(
                f"{self._address} is no cxrgate gateway; for Triton use --endpoint triton://{self._address}."
            )
        return InputError(error.details() or f"The gateway at {self._address} answered {error.code().name}.")


class _Chat:
    def __init__(self, client: RemoteClient) -> None:
        self._client = client
        self._call: grpc.aio.StreamStreamCall[bytes, pb.ChatResponse] | None = None
        self._carried = 0

    async def turn(self, request: pb.ChatRequest, images_from: ImagesFrom) -> pb.ChatResponse:
        return await self._client.persist(lambda: self._attempt(request, images_from))

    async def _attempt(self, request: pb.ChatRequest, images_from: ImagesFrom) -> pb.ChatResponse:
        call, self._call = self._call, None
        if call is None:
            call, self._carried = self._client.open_chat(metadata=self._client.metadata), 0
        try:
            async with self._client.sending:
                await self._send(call, request, await images_from(self._carried))
            response = await call.read()
            if not isinstance(response, pb.ChatResponse):
                raise _StreamEndedError
        except BaseException:
            call.cancel()
            raise
        self._call = call
        return response

    async def _send(
        self,
        call: "grpc.aio.StreamStreamCall[bytes, pb.ChatResponse]",
        request: pb.ChatRequest,
        images: Sequence[bytes],
    ) -> None:
        self._carried += len(images)
        # On a stream that has ended, the read that follows raises the status that says why.
        with contextlib.suppress(asyncio.InvalidStateError):
            await call.write(serialised(request, "new_images", images))

    async def aclose(self) -> None:
        if self._call is not None:
            self._call.cancel()
