"""A vision-language model behind the streaming contract of Triton's vLLM backend."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pybase64

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.base import Turn
from cxrgate_gateway.backends.triton.chat_template import ChatTemplate
from cxrgate_gateway.backends.triton.connection import Connection
from cxrgate_gateway.errors import BackendError, misconfigured
from cxrgate_gateway.replies import strip_echo
from cxrgate_gateway.reply_limits import parse_reply
from cxrgate_gateway.tensors.image_model import TensorModel
from cxrgate_gateway.tensors.server import Array, ModelMetadata, Result
from cxrgate_gateway.tensors.settings import Settings
from cxrgate_gateway.thinking import has_thought, warn_if_disobeyed

# The backend's own default of 16 would cut most replies short.
DEFAULT_MAX_TOKENS = 2048
EXTRA_OUTPUTS = ("finish_reason", "logprobs", "num_input_tokens", "num_output_tokens")


class Vlm(TensorModel):
    capability = pb.CAPABILITY_CHAT

    def __init__(
        self, connection: Connection, metadata: ModelMetadata, settings: Settings, template: Mapping[str, Any]
    ) -> None:
        """`template` is what the config's `chat_template` holds, and empty without one."""
        self._connection = connection
        self._batched = metadata.max_batch_size > 0
        # Older releases of the backend lack some tensors, and Triton refuses a request that names one.
        self._inputs = {tensor.name for tensor in metadata.inputs}
        self._outputs = {tensor.name for tensor in metadata.outputs}
        if missing := {"text_input", "image", "sampling_parameters", "text_output"} - self._inputs - self._outputs:
            raise misconfigured(
                f"The model lacks the tensor {min(missing)!r} of the vLLM backend's contract; "
                "serve it with a release of that backend which takes images."
            )
        if not template and not metadata.template_fields.get("chat_template"):
            raise misconfigured(
                "Triton applies no chat template, and this model names none; "
                "set triton.chat_template to the model's folder in a config file."
            )
        self._template = ChatTemplate({**metadata.template_fields, **template})
        source = pb.SETTING_SOURCE_CONFIG if template else pb.SETTING_SOURCE_SERVER
        settings.record("triton.chat_template", self._template.digest, source)
        settings.record("default_max_tokens", DEFAULT_MAX_TOKENS, pb.SETTING_SOURCE_ASSUMED)

    async def chat(self, turns: Sequence[Turn], generation: pb.Generation) -> pb.ChatResponse:
        sampling, variables = _split_generation(generation)
        prompt = self._template.render(turns, variables)
        extras = [name for name in EXTRA_OUTPUTS if name in self._outputs and f"return_{name}" in self._inputs]
        if "logprobs" not in sampling and "logprobs" in extras:
            extras.remove("logprobs")
        inputs: dict[str, Array] = {
            "text_input": np.array([prompt.encode()], dtype=object),
            "sampling_parameters": np.array([json.dumps(sampling).encode()], dtype=object),
            "stream": np.array([False]),
            "exclude_input_in_output": np.array([True]),
            **{f"return_{name}": np.array([True]) for name in extras},
        }
        if images := [pybase64.b64encode(image.data) for turn in turns for image in turn.images]:
            inputs["image"] = np.array(images, dtype=object)
        inputs = {
            name: values[None] if self._batched else values for name, values in inputs.items() if name in self._inputs
        }
        results = await self._connection.stream(inputs, ["text_output", *extras])
        response = _read_reply(results, prompt, turns)
        response.call.warnings.extend(self._template.warnings)
        warn_if_disobeyed(response, generation, has_thought(response))
        return response


def _split_generation(generation: pb.Generation) -> tuple[dict[str, Any], dict[str, Any]]:
    """Into vLLM's sampling parameters and the chat template's variables."""
    sampling: dict[str, Any] = {"max_tokens": DEFAULT_MAX_TOKENS}
    variables: dict[str, Any] = {}
    for field, name in (("max_tokens", "max_tokens"), ("temperature", "temperature"), ("top_logprobs", "logprobs")):
        if generation.HasField(field):  # type: ignore[arg-type]
            sampling[name] = getattr(generation, field)
    if generation.HasField("thinking"):
        variables["enable_thinking"] = generation.thinking
    extra = json.loads(generation.extra_body_json or "{}")
    template_variables = extra.pop("chat_template_kwargs", {})
    if not isinstance(template_variables, dict):
        raise misconfigured("chat_template_kwargs must be a JSON object; correct the extra body fields.")
    return sampling | extra, variables | template_variables


def _read_reply(results: Sequence[Result], prompt: str, turns: Sequence[Turn]) -> pb.ChatResponse:
    def pieces(name: str) -> list[Any]:
        return [result.outputs[name].flat[0] for result in results if np.size(result.outputs.get(name, ()))]

    if not pieces("text_output"):
        raise BackendError(pb.FAILURE_KIND_RETRIES_EXHAUSTED, "Triton ended the stream without a reply.", retry=True)
    raw = b"".join(pieces("text_output")).decode(errors="replace")
    text, echoed = (raw.removeprefix(prompt), True) if raw.startswith(prompt) else strip_echo(raw, turns)
    finish_reason = b"".join(pieces("finish_reason")[-1:]).decode(errors="replace")
    if finish_reason in ("abort", "error"):
        message = f"The server gave up on the reply (finish reason {finish_reason}); see Triton's log."
        raise BackendError(pb.FAILURE_KIND_RETRIES_EXHAUSTED, message, retry=True)

    response = pb.ChatResponse(text=text, echoed_prompt=echoed, finish_reason=finish_reason)
    if finish_reason == "length":
        response.outcome = pb.OUTCOME_TRUNCATED
        if not text.strip():
            response.call.warnings.append("The model used up its tokens before it answered; raise max_tokens.")
    else:
        response.outcome = pb.OUTCOME_ANSWERED if text.strip() else pb.OUTCOME_EMPTY
    response.call.model_version = results[-1].version
    try:
        if counts := pieces("num_input_tokens"):
            response.call.input_tokens = int(counts[-1])
        if counts := pieces("num_output_tokens"):
            response.call.output_tokens = sum(map(int, counts))
        listed = (piece for piece in pieces("logprobs") if piece != b"null")
        response.logprobs.extend(_position(entry) for piece in listed for entry in parse_reply(piece))
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
        message = "The model's `logprobs` or token counts are not in the vLLM backend's form; see its code."
        raise misconfigured(message) from None
    return response


def _position(candidates: Mapping[str, Any]) -> pb.TokenPosition:
    """vLLM puts the sampled token first."""
    likely = [
        pb.TokenLogprob(token=entry["decoded_token"] or "", logprob=entry["logprob"]) for entry in candidates.values()
    ]
    return pb.TokenPosition(chosen=likely[0].token, likely=sorted(likely, key=lambda token: -token.logprob))
