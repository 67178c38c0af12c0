"""Any OpenAI-compatible server, called with no SDK in between."""

import asyncio
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, urlsplit

from yarl import URL

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.base import Turn
from cxrgate_gateway.backends.openai.config import OpenAiConfig
from cxrgate_gateway.completions.backend import CompletionsBackend
from cxrgate_gateway.completions.body import RequestBody
from cxrgate_gateway.errors import BackendError, ConfigError
from cxrgate_gateway.http_client.connection import HttpRequest
from cxrgate_gateway.http_client.faults import HttpError
from cxrgate_gateway.reply_limits import reply_limit
from cxrgate_gateway.scrub import scrub

_CONNECT_SECONDS = 10
_QUICK_CONNECT_SECONDS = 2.5
_LIST_SECONDS = 10
_NAMES_SHOWN = 10
_SAFE_IN_QUERY = "!$%&'()*+,/:;=?@[\\]^`{|}"


class OpenAiBackend(CompletionsBackend[OpenAiConfig]):
    def __init__(self, config: OpenAiConfig) -> None:
        super().__init__(config, config.public_endpoint)
        try:
            base = str(URL(config.public_endpoint)).rstrip("/")
            # As it was written, since it may be signed.
            query = quote(urlsplit(config.endpoint).query, safe=_SAFE_IN_QUERY)
        except ValueError:
            raise ConfigError(f"{self._server} is not a valid address; correct the endpoint.") from None
        self._completions_url, self._models_url = (
            f"{base}/{path}?{query}" if query else f"{base}/{path}" for path in ("chat/completions", "models")
        )
        self._headers = {
            "accept": "application/json",
            "content-type": "application/json",
            "user-agent": "cxrgate",
            **config.request_headers(),
        }

    async def describe(self) -> pb.Model:
        await self._listed_models()
        return self._description()

    def _thinking_fields(self, thinking: bool) -> dict[str, Any]:
        return {"chat_template_kwargs": {"enable_thinking": thinking}}

    async def _complete(self, turns: Sequence[Turn], fields: dict[str, Any]) -> Any:
        body = RequestBody(self.config.model, turns, fields, self.config.image_detail)
        headers = {**self._headers, "content-length": str(body.length)}
        request = HttpRequest(self._completions_url, headers, body.whole() if body.is_small else body, _CONNECT_SECONDS)
        return await self._connection.send(request, reply_limit(fields.get("logprobs")))

    async def _listed_models(self) -> list[str]:
        """Many servers list nothing or the wrong names, so this fails only on one that is down or refuses the key."""
        request = HttpRequest(self._models_url, self._headers, connect_seconds=_QUICK_CONNECT_SECONDS, method="GET")
        try:
            async with asyncio.timeout(_LIST_SECONDS):
                body = await self._connection.send(request)
        except TimeoutError:
            message = f"{self._server} took the connection but did not answer in {_LIST_SECONDS} s; check the server."
            raise BackendError(pb.FAILURE_KIND_UNREACHABLE, message) from None
        except HttpError as error:
            failure = error.as_backend_error(self._server)
            # An OpenAI key can be allowed to chat and not to list.
            if failure.kind == pb.FAILURE_KIND_UNAUTHORIZED and "api.model.read" not in error.message:
                raise failure from None
            if error.status in (502, 503, 504):
                message = f"{self._server} is not ready ({error}); start the model server, or wait until it has loaded."
                raise BackendError(pb.FAILURE_KIND_UNREACHABLE, message, retry=True) from None
            return []
        except BackendError as error:
            # A list beyond the limits of a reply still shows that the server is there.
            if error.kind != pb.FAILURE_KIND_REJECTED:
                raise
            return []
        entries = body.get("data") if isinstance(body, dict) else None
        if not isinstance(entries, list):
            return []
        return [entry["id"] for entry in entries if isinstance(entry, dict) and isinstance(entry.get("id"), str)]

    async def _unknown_model_fix(self) -> str:
        try:
            names = await self._listed_models()
        except BackendError:
            names = []
        if not names:
            return "check the model's name and the address, which usually ends in /v1"
        more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        return f"it lists {scrub(', '.join(names[:_NAMES_SHOWN]), self._secrets)}{more}"
