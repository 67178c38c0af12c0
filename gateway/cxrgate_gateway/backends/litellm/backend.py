"""Azure, Gemini, Bedrock and Anthropic. LiteLLM translates and signs; the connection and the retries are ours."""

import json
import re
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import httpx

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.base import Turn
from cxrgate_gateway.backends.litellm.config import LiteLlmConfig
from cxrgate_gateway.backends.litellm.offline import AsyncHTTPHandler, litellm, openai
from cxrgate_gateway.completions.backend import CompletionsBackend, effort_fields
from cxrgate_gateway.completions.body import messages_of
from cxrgate_gateway.completions.reply import NotACompletionError
from cxrgate_gateway.errors import BackendError, misconfigured
from cxrgate_gateway.http_client.connection import Connection, HttpRequest
from cxrgate_gateway.http_client.faults import HttpError
from cxrgate_gateway.reply_limits import reply_limit
from cxrgate_gateway.scrub import scrub

_AZURE_API_VERSION = "2024-10-21"
# LiteLLM judges by a model's name, which Azure's deployments do not have, and leaves this out of Gemini's list.
_ALSO_ALLOWED = {"azure": ["reasoning_effort"], "gemini": ["top_logprobs"]}
_THINKING_LEVEL = re.compile(rb'"thinkingLevel":\s*"(low|medium|high)"')
# LiteLLM takes request fields and its own options in one list, so a client is held to these.
_CLIENT_FIELDS = frozenset(
    {"temperature", "max_tokens", "max_completion_tokens", "logprobs", "top_logprobs", "top_p", "top_k", "seed"}
    | {"stop", "frequency_penalty", "presence_penalty", "reasoning_effort", "thinking", "response_format"}
)


@dataclass(slots=True)
class _Exchange:
    """The HTTP request and response of one call. LiteLLM's own errors lose the status, the code and Retry-After."""

    fields: dict[str, Any]
    fault: Exception | None = None
    body: Any = None
    sent: bool = False


_exchange: ContextVar[_Exchange] = ContextVar("exchange")


class _Transport(httpx.AsyncBaseTransport):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        exchange = _exchange.get()
        # LiteLLM sends some requests again whatever it is told, which would escape the rate limit.
        if not exchange.fault:
            exchange.sent = True
            try:
                _require_thinking_as_asked(request, exchange.fields)
                connect_seconds = request.extensions.get("timeout", {}).get("connect")
                headers, body = dict(request.headers.items()), await request.aread()
                sent = HttpRequest(str(request.url), headers, body, connect_seconds, request.method)
                exchange.body = await self._connection.send(sent, reply_limit(exchange.fields.get("logprobs")))
            except (HttpError, BackendError) as error:
                exchange.fault = error
            else:
                # httpx's own `json` refuses the NaN that a logprob may be.
                content = json.dumps(exchange.body)
                return httpx.Response(200, headers={"content-type": "application/json"}, content=content)
        raise exchange.fault


def _require_thinking_as_asked(request: httpx.Request, fields: dict[str, Any]) -> None:
    """For a Gemini that always thinks, LiteLLM turns `none` into the lowest level without a word."""
    if fields.get("reasoning_effort") == "none" and (level := _THINKING_LEVEL.search(request.content)):
        raise misconfigured(
            "This model cannot switch thinking off; leave out --no-thinking, and for its least thinking give "
            f"""--extra-body '{{"reasoning_effort": "{level[1].decode()}"}}'."""
        )


class LiteLlmBackend(CompletionsBackend[LiteLlmConfig]):
    def __init__(self, config: LiteLlmConfig) -> None:
        super().__init__(config, config.public_endpoint or config.provider)
        key = config.provider_key()
        self._options: dict[str, Any] = {
            "model": f"{config.provider}/{config.model}",
            "api_key": key,
            "api_base": config.endpoint or None,
            "extra_headers": config.custom_headers() or None,
            "timeout": config.timeout_seconds,
            "num_retries": 0,
            "max_retries": 0,
            "drop_params": False,
            "no-log": True,
        }
        # The OpenAI SDK takes this client, though its annotations name only its own fork of httpx.
        http: Any = httpx.AsyncClient(transport=_Transport(self._connection), trust_env=False)
        if config.provider == "azure":
            self._options["api_version"] = version = config.api_version or _AZURE_API_VERSION
            self._options["client"] = openai.AsyncAzureOpenAI(
                api_key=key, azure_endpoint=config.endpoint, api_version=version, max_retries=0, http_client=http
            )
        else:
            self._options["client"] = handler = AsyncHTTPHandler()
            handler.client = http
        if config.provider == "bedrock":
            self._options["aws_region_name"] = config.region

    async def describe(self) -> pb.Model:
        """These providers have no common free call, so the first real one is the test."""
        config = self.config
        return self._description(provider=config.provider, api_version=config.api_version, region=config.region)

    def _thinking_fields(self, thinking: bool) -> dict[str, Any]:
        return effort_fields(thinking)

    async def _unknown_model_fix(self) -> str:
        return f"check the {'deployment' if self.config.provider == 'azure' else 'model'}'s name"

    async def _complete(self, turns: Sequence[Turn], fields: dict[str, Any]) -> Any:
        if stray := fields.keys() - _CLIENT_FIELDS - self.config.extra_body.keys():
            message = f"A client cannot send {scrub(min(stray))} to this provider; set it in the model's extra_body."
            raise BackendError(pb.FAILURE_KIND_MISCONFIGURED, message)
        if self._is_thinking_claude(fields) and fields.get("temperature", 1) != 1:
            raise misconfigured("Claude thinks only at its own temperature; use --temperature server with --thinking.")
        _exchange.set(exchange := _Exchange(fields))
        options = {**self._options, "extra_headers": dict(self._options["extra_headers"] or {})}
        allowed = [*fields.get("allowed_openai_params", ()), *_ALSO_ALLOWED.get(self.config.provider, ())]
        options["allowed_openai_params"] = allowed
        try:
            response = await litellm.acompletion(
                messages=messages_of(turns, self.config.image_detail), **fields | options
            )
        except Exception as error:
            raise exchange.fault or self._local_fault(error, exchange) from None
        # LiteLLM fills in the name that was asked for, which would hide a change of version.
        raw = exchange.body if isinstance(exchange.body, dict) else {}
        return response.model_dump(warnings=False) | {"model": raw.get("modelVersion") or raw.get("model")}

    def _is_thinking_claude(self, fields: dict[str, Any]) -> bool:
        thinking = fields.get("thinking")
        switched_on = isinstance(thinking, dict) and thinking.get("type") != "disabled"
        is_claude = self.config.provider == "anthropic" or "anthropic." in self.config.model
        return is_claude and (switched_on or fields.get("reasoning_effort", "none") != "none")

    def _local_fault(self, error: Exception, exchange: _Exchange) -> Exception:
        if exchange.sent:
            return NotACompletionError()
        text = str(error).partition("Traceback")[0]
        if isinstance(error, litellm.UnsupportedParamsError):
            return HttpError(400, f"Unsupported parameter: {text.partition('To drop')[0]}", {}, self._secrets)
        unsigned = isinstance(error, litellm.AuthenticationError) or "credentials" in text.lower()
        return BackendError(
            pb.FAILURE_KIND_UNAUTHORIZED if unsigned else pb.FAILURE_KIND_MISCONFIGURED,
            f"No request could be made for {self._server} ({scrub(text, self._secrets)}); check the model's config.",
        )
