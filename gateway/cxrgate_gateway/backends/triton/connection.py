"""Calls to one model over the Open Inference Protocol's gRPC API, with its errors turned into the gateway's."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import urlsplit

import grpc
import numpy as np
from tritonclient.grpc import InferInput, InferRequestedOutput
from tritonclient.grpc.aio import InferenceServerClient
from tritonclient.utils import InferenceServerException, np_to_triton_dtype, triton_to_np_dtype

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.triton.config import TritonConfig
from cxrgate_gateway.errors import BackendError, ConfigError, misconfigured
from cxrgate_gateway.reply_limits import MAX_REPLY_BYTES_WITH_LOGPROBS, MAX_TENSOR_BYTES, reply_limit, too_large
from cxrgate_gateway.scrub import scrub
from cxrgate_gateway.tensors.server import Array, Result

T = TypeVar("T")

METADATA_SECONDS = 15
# No keepalive: Triton answers frequent pings by cutting the connection, and long generations with it.
CHANNEL_OPTIONS = [
    ("grpc.max_send_message_length", -1),
    # Despite its name, this is how long an attempt to connect may take.
    ("grpc.min_reconnect_backoff_ms", 2000),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.enable_http_proxy", 0),
]
# An error inside a stream has no status code.
STREAM_STATUSES = {
    "UNAVAILABLE": re.compile("maximum queue size|timeout expired|is unavailable|not ready", re.IGNORECASE),
    "NOT_FOUND": re.compile("unknown model"),
    "UNIMPLEMENTED": re.compile(
        r"could not load|image\(s\) may be provided in one|cannot be greater than max_model_len"
    ),
}
# What the vLLM backend says when its engine has died, and when it could not read the sampling parameters.
DEAD_ENGINE = re.compile("EngineCore encountered an issue|EngineDeadError|Background loop has errored")
UNREAD_SAMPLING = "'NoneType' object has no attribute 'lora_name'"
TOO_LARGE = re.compile(r"received message larger than max|message too large", re.IGNORECASE)
# What a response of a stream counts for at the least, so that an endless stream of empty ones ends too.
LEAST_RESPONSE_BYTES = 512


class Connection:
    def __init__(self, config: TritonConfig) -> None:
        self._version = config.triton.version or ""
        self._headers = config.request_headers()
        self._secrets = config.secrets()
        try:
            self._authority = config.ca_file.read_bytes() if config.ca_file else None
        except OSError as error:
            raise ConfigError(f"ca_file {config.ca_file} cannot be read ({error.strerror}); check its path.") from None
        self.model = config.model
        self.endpoint = config.endpoint

    @cached_property
    def _client(self) -> Any:
        """Made on first use, because a channel belongs to the running loop."""
        return self._new_client(MAX_TENSOR_BYTES)

    @cached_property
    def _stream_client(self) -> Any:
        """Streams carry text, and the limit on a message is a channel's."""
        return self._new_client(MAX_REPLY_BYTES_WITH_LOGPROBS)

    def _new_client(self, limit: int) -> Any:
        url = urlsplit(self.endpoint)
        return InferenceServerClient(
            url.netloc,
            creds=grpc.ssl_channel_credentials(self._authority) if url.scheme == "tritons" else None,
            channel_args=[*CHANNEL_OPTIONS, ("grpc.max_receive_message_length", limit)],
        )

    async def aclose(self) -> None:
        for name in vars(self).keys() & {"_client", "_stream_client"}:
            await getattr(self, name).close()

    async def metadata_and_config(self) -> tuple[Any, Any | None]:
        """The config is None on a server that is not Triton."""
        options = {"headers": self._headers, "client_timeout": METADATA_SECONDS}
        metadata = await self._call(self._client.get_model_metadata(self.model, self._version, **options))
        try:
            return metadata, (await self._client.get_model_config(self.model, self._version, **options)).config
        except InferenceServerException as error:
            if _status(error) == "UNIMPLEMENTED":
                return metadata, None
            raise await self._translate(_status(error), error.message()) from error

    async def infer(self, inputs: Mapping[str, Array], *names: str, classes: int = 0) -> Result:
        outputs = [InferRequestedOutput(name, class_count=classes) for name in names]
        call = self._client.infer(self.model, _tensors(inputs), self._version, outputs, headers=self._headers)
        return _result(await self._call(call))

    async def stream(self, inputs: Mapping[str, Array], outputs: Sequence[str]) -> list[Result]:
        """Every response of a decoupled model to one request."""

        async def requests() -> AsyncIterator[dict[str, Any]]:
            yield {
                "model_name": self.model,
                "model_version": self._version,
                "inputs": _tensors(inputs),
                "outputs": [InferRequestedOutput(name) for name in outputs],
            }

        responses = self._stream_client.stream_infer(requests(), headers=self._headers)
        results: list[Result] = []
        size, limit = 0, reply_limit("logprobs" in outputs)
        try:
            async for result, error in responses:
                if error is not None:
                    text = error.message()
                    status = next((name for name, sign in STREAM_STATUSES.items() if sign.search(text)), "REJECTED")
                    raise await self._translate(status, text)
                size += max(result.get_response().ByteSize(), LEAST_RESPONSE_BYTES)
                if size > limit:
                    results.clear()
                    raise too_large(limit)
                results.append(_result(result))
        except grpc.aio.AioRpcError as error:
            if TOO_LARGE.search(error.details() or ""):
                raise too_large(limit) from None
            raise await self._translate(error.code().name, error.details() or "") from error
        finally:
            # Frees the model when our caller has gone away.
            responses.cancel()
        return results

    async def _call(self, call: Awaitable[T]) -> T:
        try:
            return await call
        except InferenceServerException as error:
            raise await self._translate(_status(error), error.message()) from error

    async def _translate(self, status: str, text: str) -> BackendError:
        said = scrub(text, self._secrets).strip().rstrip(".")
        if status in ("UNAUTHENTICATED", "PERMISSION_DENIED") or "protocol is restricted" in text:
            message = f"{self.endpoint} refused access ({said}); set the model's `headers` in a config file."
            return BackendError(pb.FAILURE_KIND_UNAUTHORIZED, message)
        if DEAD_ENGINE.search(text):
            message = f"The engine of {self.model!r} on {self.endpoint} has died ({said}); see its log, and restart it."
            return BackendError(pb.FAILURE_KIND_UNREACHABLE, message, retry=True)
        if UNREAD_SAMPLING in text:
            return misconfigured(
                "vLLM could not read the sampling parameters; remove or correct the field of --extra-body "
                "that Triton's log names."
            )
        if status == "RESOURCE_EXHAUSTED" and TOO_LARGE.search(text):
            return BackendError(pb.FAILURE_KIND_REJECTED, f"A tensor is too large ({said}); lower preprocess.size.")
        if status == "NOT_FOUND" or "unknown model" in text:
            return misconfigured(await self._explain_missing_model())
        if status in ("UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED"):
            return await self._overloaded_or_down(said)
        if status in ("INVALID_ARGUMENT", "FAILED_PRECONDITION"):
            return misconfigured(f"The server refused the request ({said}); check the model's `triton` settings.")
        if status == "UNIMPLEMENTED":
            return misconfigured(f"{self.endpoint} cannot run {self.model!r}: {said}.")
        message = f"The model {self.model!r} failed: {said}."
        if status == "REJECTED":
            return BackendError(pb.FAILURE_KIND_REJECTED, message)
        return BackendError(
            pb.FAILURE_KIND_RETRIES_EXHAUSTED, message, retry=True, overloaded=status == "RESOURCE_EXHAUSTED"
        )

    async def _overloaded_or_down(self, said: str) -> BackendError:
        """A full queue and a dead server have the same status. Only one of them can say that the model is ready."""
        try:
            ready = await self._client.is_model_ready(self.model, self._version, self._headers, client_timeout=2)
        except InferenceServerException:
            message = (
                f"Cannot reach Triton at {self.endpoint} ({said}); check that it is running, that this is its gRPC "
                "port (usually 8001), and that the scheme is tritons:// only if it uses TLS."
            )
            return BackendError(pb.FAILURE_KIND_UNREACHABLE, message, retry=True)
        if not ready:
            message = f"{self.model!r} is not ready on {self.endpoint} ({said}); load it, or see Triton's log."
            return BackendError(pb.FAILURE_KIND_UNREACHABLE, message, retry=True)
        message = f"The server is overloaded ({said}); lower --concurrency, or lengthen the model's queue."
        return BackendError(pb.FAILURE_KIND_RETRIES_EXHAUSTED, message, retry=True, overloaded=True)

    async def _explain_missing_model(self) -> str:
        wanted = repr(self.model) + (f" at version {self._version}" if self._version else "")
        try:
            index = await self._client.get_model_repository_index(self._headers, client_timeout=METADATA_SECONDS)
        except InferenceServerException:
            return f"{self.endpoint} serves no model {wanted}; check the name."
        ready = [entry for entry in index.models if entry.state == "READY"]
        entries = [entry for entry in index.models if entry.name == self.model]
        if versions := sorted(
            (entry.version for entry in ready if entry.version and entry.name == self.model), key=_in_order
        ):
            return f"{self.endpoint} serves no model {wanted}; set triton.version to {' or '.join(versions)}."
        names = ", ".join(sorted({entry.name for entry in ready})) or "none"
        if entries:
            reason = f" ({scrub(entries[0].reason, self._secrets)})" if entries[0].reason else ""
            return f"{self.endpoint} has not loaded {wanted}{reason}; load it, or use a model that is ready: {names}."
        return f"{self.endpoint} serves no model {wanted}; use one that it has: {names}."


def _status(error: Any) -> str:
    return str(error.status()).removeprefix("StatusCode.")


def _in_order(version: str) -> tuple[int, str]:
    return len(version), version


def _values(result: Any, tensor: Any) -> Array:
    """Triton always sends raw bytes. Other servers may fill a typed field, which Triton's client does not read."""
    filled = tensor.contents.ListFields()
    if not filled:
        values: Array = result.as_numpy(tensor.name)
        return values
    return np.array(list(filled[0][1]), triton_to_np_dtype(tensor.datatype)).reshape(tensor.shape)


def _result(result: Any) -> Result:
    response = result.get_response()
    try:
        return Result({tensor.name: _values(result, tensor) for tensor in response.outputs}, response.model_version)
    except (ValueError, OverflowError):
        raise misconfigured(
            "The server sent an empty or malformed tensor; Triton's Python backend does that under numpy 2, "
            "so install numpy<2 on the server."
        ) from None


def _tensors(inputs: Mapping[str, Array]) -> list[Any]:
    tensors = []
    for name, values in inputs.items():
        tensors.append(InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype)))
        tensors[-1].set_data_from_numpy(values)
    return tensors
