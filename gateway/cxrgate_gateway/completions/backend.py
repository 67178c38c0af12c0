"""Builds the fields of a chat completion request, and learns from a server's errors which of them it takes."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

import orjson

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.base import Backend, Turn
from cxrgate_gateway.completions.config import CompletionsConfig
from cxrgate_gateway.completions.reply import NotACompletionError, read_completion, reasoning_tokens
from cxrgate_gateway.errors import BackendError
from cxrgate_gateway.generation import MAX_TOP_LOGPROBS
from cxrgate_gateway.http_client.connection import Connection
from cxrgate_gateway.http_client.faults import HttpError
from cxrgate_gateway.thinking import has_thought, warn_if_disobeyed

# Several hosted APIs stop here.
_FEW_LOGPROBS = 5
_TEMPLATE_SWITCH = "chat_template_kwargs"
_OTHER_FIELD = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}

Config = TypeVar("Config", bound=CompletionsConfig)


@dataclass(frozen=True, slots=True)
class _RequestForm:
    """The form of request that a server is known to accept."""

    max_tokens_field: str
    # None when the server refuses logprobs altogether.
    max_logprobs: int | None = MAX_TOP_LOGPROBS
    # What switches thinking: the chat template's variable, `reasoning_effort`, or both. `untried` is the backend's own.
    thinking_switch: Literal["untried", "template", "effort", "both"] = "untried"


def effort_fields(thinking: bool) -> dict[str, Any]:
    """How OpenAI, Ollama and LiteLLM switch thinking."""
    return {"reasoning_effort": "medium" if thinking else "none"}


class CompletionsBackend(Backend[Config]):
    capabilities = (pb.CAPABILITY_CHAT,)

    def __init__(self, config: Config, server: str) -> None:
        """`server` is what messages call the server."""
        super().__init__(config)
        self._secrets = config.secrets()
        self._server = server
        self._connection = Connection(self._server, config.ca_file, self._secrets)
        self._form = _RequestForm("max_tokens" if config.max_tokens_field == "auto" else config.max_tokens_field)

    @abstractmethod
    async def _complete(self, turns: Sequence[Turn], fields: dict[str, Any]) -> Any:
        """The parsed body of one completion. Raises `HttpError` for an error response."""

    @abstractmethod
    def _thinking_fields(self, thinking: bool) -> dict[str, Any]: ...

    @abstractmethod
    async def _unknown_model_fix(self) -> str: ...

    async def aclose(self) -> None:
        await self._connection.aclose()

    async def chat(self, turns: Sequence[Turn], generation: pb.Generation) -> pb.ChatResponse:
        tried = [self._form]
        while True:
            form = tried[-1]
            fields = self._fields(generation, form)
            try:
                body = await self._complete(turns, fields)
                response = read_completion(body, turns)
            except NotACompletionError:
                message = f"{self._server} answered with something other than a whole chat completion."
                raise BackendError(pb.FAILURE_KIND_RETRIES_EXHAUSTED, message, retry=True) from None
            except HttpError as error:
                if error.filtered:
                    return pb.ChatResponse(outcome=pb.OUTCOME_FILTERED, finish_reason="content_filter")
                if (form := self._adapted(form, fields, error)) in tried:
                    raise await self._failure(error, fields) from None
                tried.append(form)
                continue
            thought = has_thought(response, reasoning_tokens(body))
            told_not_to = generation.HasField("thinking") and not generation.thinking
            if thought and told_not_to and form.thinking_switch == "untried" and _TEMPLATE_SWITCH in fields:
                # Ollama ignores the template's switch without a word.
                tried.append(replace(form, thinking_switch="both"))
                continue
            # Only a change that worked is kept: an error can name a field that it does not object to.
            if len(tried) > 1:
                self._form = form
            warn_if_disobeyed(response, generation, thought)
            return response

    def _description(self, **own_settings: str | None) -> pb.Model:
        config = self.config
        settings = {
            "endpoint": config.public_endpoint,
            "model": config.model,
            **own_settings,
            "image_detail": config.image_detail or "server default",
            "max_tokens_field": config.max_tokens_field,
            "extra_body": config.extra_body and orjson.dumps(config.extra_body, option=orjson.OPT_SORT_KEYS).decode(),
        }
        return pb.Model(
            settings=[
                pb.Setting(name=name, value=str(value), source=pb.SETTING_SOURCE_CONFIG)
                for name, value in settings.items()
                if value
            ],
        )

    def _fields(self, generation: pb.Generation, form: _RequestForm) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        if generation.HasField("temperature"):
            fields["temperature"] = generation.temperature
        if generation.HasField("max_tokens"):
            fields[form.max_tokens_field] = generation.max_tokens
        if generation.HasField("thinking") and form.thinking_switch != "effort":
            fields |= self._thinking_fields(generation.thinking)
        if generation.HasField("thinking") and form.thinking_switch in ("effort", "both"):
            fields |= effort_fields(generation.thinking)
        if generation.HasField("top_logprobs") and form.max_logprobs is not None:
            fields |= {"logprobs": True, "top_logprobs": min(generation.top_logprobs, form.max_logprobs)}
        for extra in (orjson.loads(generation.extra_body_json or "{}"), self.config.extra_body):
            for name, value in extra.items():
                merges = isinstance(value, dict) and isinstance(fields.get(name), dict)
                fields[name] = fields[name] | value if merges else value
        return {name: value for name, value in fields.items() if value is not None}

    def _adapted(self, form: _RequestForm, fields: dict[str, Any], error: HttpError) -> _RequestForm:
        if "top_logprobs" in fields and error.refuses("logprob"):
            many = form.max_logprobs == MAX_TOP_LOGPROBS
            return replace(form, max_logprobs=_FEW_LOGPROBS if many else None)
        if _TEMPLATE_SWITCH in fields and error.refuses(_TEMPLATE_SWITCH):
            return replace(form, thinking_switch="effort")
        if form.thinking_switch == "both" and error.refuses_thinking_switch:
            return replace(form, thinking_switch="template")
        field = form.max_tokens_field
        # "Too large" names the fields too, and an old server would ignore the other one and set no limit at all.
        unsupported = any(map(error.refuses, ("unsupported", "not supported", "instead")))
        if self.config.max_tokens_field == "auto" and field in fields and error.refuses(field) and unsupported:
            return replace(form, max_tokens_field=_OTHER_FIELD[field])
        return form

    async def _failure(self, error: HttpError, fields: dict[str, Any]) -> BackendError:
        if not error.unknown_model:
            return error.as_backend_error(self._server, fields)
        return BackendError(
            pb.FAILURE_KIND_MISCONFIGURED,
            f"{self._server} does not serve {self.config.model} ({error}); {await self._unknown_model_fix()}.",
        )
