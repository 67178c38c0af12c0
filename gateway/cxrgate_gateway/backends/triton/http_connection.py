"""Calls to one model over the Open Inference Protocol's HTTP API, with the results that gRPC would give."""

import asyncio
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import httpx
from google.protobuf.json_format import ParseDict, ParseError
from tritonclient.grpc import model_config_pb2, service_pb2

from cxrgate_common.imaging import off_loop
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.triton.config import TritonConfig
from cxrgate_gateway.backends.triton.connection import METADATA_SECONDS
from cxrgate_gateway.backends.triton.http_tensors import read_response, write_request
from cxrgate_gateway.errors import BackendError, ConfigError, misconfigured
from cxrgate_gateway.http_client.connection import Connection, HttpReply, HttpRequest
from cxrgate_gateway.http_client.faults import HttpError
from cxrgate_gateway.reply_limits import MAX_REPLY_BYTES, MAX_TENSOR_BYTES
from cxrgate_gateway.tensors.server import Inputs, Result

_CONNECT_SECONDS = 10


class HttpConnection:
    def __init__(self, config: TritonConfig) -> None:
        self.model, self.endpoint = config.model, config.public_endpoint
        self._version = config.triton.version
        self._secrets = config.secrets()
        self._headers = {"accept": "application/json", "user-agent": "cxrgate", **config.request_headers()}
        try:
            self._url = httpx.URL(config.endpoint.removeprefix("triton+")).copy_with(userinfo=b"")
        except (httpx.InvalidURL, UnicodeError):
            raise ConfigError(f"{self.endpoint} is not a valid address; correct the endpoint.") from None
        self._model_path = f"/models/{quote(self.model, safe='')}" + f"/versions/{self._version}" * bool(self._version)
        self._connection = Connection(self.endpoint, config.ca_file, self._secrets)
        self._takes_binary = False

    async def aclose(self) -> None:
        await self._connection.aclose()

    async def metadata_and_config(self) -> tuple[Any, Any | None]:
        """The config is None on a server that is not Triton."""
        try:
            async with asyncio.timeout(METADATA_SECONDS):
                metadata, config, server = [
                    await self._fetch(path) for path in (self._model_path, f"{self._model_path}/config", "")
                ]
        except TimeoutError:
            message = f"{self.endpoint} did not answer in {METADATA_SECONDS} s; check the server."
            raise BackendError(pb.FAILURE_KIND_UNREACHABLE, message, retry=True) from None
        if metadata.status in (502, 503, 504):
            message = f"{self.endpoint} is not ready ({self._error(metadata)}); start it, or wait until it has loaded."
            raise BackendError(pb.FAILURE_KIND_UNREACHABLE, message, retry=True)
        parsed = self._parsed(metadata, service_pb2.ModelMetadataResponse())
        if server.is_success:
            about = self._parsed(server, service_pb2.ServerMetadataResponse())
            # KServe has the extension, and does not list it.
            self._takes_binary = "binary_tensor_data" in about.extensions or about.name == "kserve"
        if config.status in (400, 404, 405, 501):
            return parsed, None
        return parsed, self._parsed(config, model_config_pb2.ModelConfig())

    async def infer(self, inputs: Inputs, *outputs: str, classes: int = 0) -> Result:
        body, headers = await off_loop(write_request, inputs, outputs, classes, self._takes_binary)
        reply = await self._fetch(f"{self._model_path}/infer", body, headers)
        if not reply.is_success:
            raise self._failure(reply)
        try:
            return await off_loop(read_response, reply.data, reply.headers, outputs)
        except ValueError:
            raise misconfigured(f"{self.endpoint} sent an empty or malformed tensor; see the server's log.") from None

    async def _fetch(self, path: str, body: bytes | None = None, headers: Mapping[str, str] | None = None) -> HttpReply:
        root, mark, query = self._url.raw_path.decode().partition("?")
        url = str(self._url.copy_with(raw_path=f"{root.rstrip('/')}/v2{path}{mark}{query}".encode()))
        method = "POST" if body else "GET"
        request = HttpRequest(url, {**self._headers, **(headers or {})}, body, _CONNECT_SECONDS, method)
        return await self._connection.fetch(request, MAX_TENSOR_BYTES if body else MAX_REPLY_BYTES)

    def _parsed(self, reply: HttpReply, message: Any) -> Any:
        if not reply.is_success:
            raise self._failure(reply)
        try:
            if isinstance(body := reply.json(), dict):
                return ParseDict(body, message, ignore_unknown_fields=True)
        except ParseError:
            pass
        raise misconfigured(f"{self.endpoint} does not speak the Open Inference Protocol; check the address.")

    def _error(self, reply: HttpReply) -> HttpError:
        return HttpError(reply.status, reply.data, reply.headers, self._secrets)

    def _failure(self, reply: HttpReply) -> BackendError:
        error = self._error(reply)
        if reply.status in (404, 405, 501) or "unknown model" in error.message:
            wanted = repr(self.model) + (f" at version {self._version}" if self._version else "")
            return misconfigured(f"{self.endpoint} serves no model {wanted} ({error}); check the name and the address.")
        if reply.status in (400, 415, 422):
            return misconfigured(f"The server refused the request ({error}); check the model's `triton` settings.")
        if reply.status == 413:
            fix = "raise its limit, or lower triton.batch_size"
            return BackendError(pb.FAILURE_KIND_REJECTED, f"The request is too large for the server ({error}); {fix}.")
        return error.as_backend_error(self.endpoint)
