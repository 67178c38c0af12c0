"""Checks a client's generation settings: temperature, token limit, logprobs and extra body."""

import math
import re
from collections.abc import Iterable

import grpc
import orjson

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.errors import RequestError

MAX_TOP_LOGPROBS = 20

# The endpoint may itself be a proxy that obeys such fields.
_RESERVED = re.compile(
    r"models?|model_(id|list)|messages|prompt|text_input|stream(_options)?|n|extra_body|deployment_id|user_config"
    r"|custom_llm_provider|mock_.*|(aws|azure|vertex|litellm)_.*|authorization|token|(.*_)?(access|bearer)_token"
    r"|(.*_)?(api_?key|api_base|url|endpoint|headers|fallbacks|callbacks?|secret|password|credentials)"
)


def reserved_field(fields: Iterable[str]) -> str | None:
    """The first field that would choose the model, the prompt, the reply's form, an address or a credential."""
    return next((field for field in fields if _RESERVED.fullmatch(field.lower().replace("-", "_"))), None)


def check_generation(generation: pb.Generation) -> None:
    if fault := _fault(generation):
        raise RequestError(grpc.StatusCode.INVALID_ARGUMENT, fault)


def _fault(generation: pb.Generation) -> str | None:
    if not math.isfinite(generation.temperature) or generation.temperature < 0:
        return "The temperature must be 0 or more."
    if generation.HasField("max_tokens") and not generation.max_tokens:
        return "The most tokens in a reply must be 1 or more."
    if generation.top_logprobs > MAX_TOP_LOGPROBS:
        return f"top_logprobs must be at most {MAX_TOP_LOGPROBS}."
    if not generation.extra_body_json:
        return None
    try:
        extra = orjson.loads(generation.extra_body_json)
    except orjson.JSONDecodeError:
        extra = None
    if not isinstance(extra, dict):
        return 'The extra body must be a JSON object, such as {"top_p": 0.9}.'
    if field := reserved_field(extra):
        return f"The extra body cannot set {field[:40]}; remove it."
    return None
