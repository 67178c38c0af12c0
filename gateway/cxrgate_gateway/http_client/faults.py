"""What an HTTP error from a model server means."""

import math
import re
import time
from collections.abc import Mapping, Sequence
from email.utils import parsedate_to_datetime
from typing import Any

import orjson

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.errors import BackendError
from cxrgate_gateway.scrub import scrub

_FILTER_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")
_NO_CREDIT_CODES = re.compile(r"insufficient_quota|credit_balance_exhausted|billing_not_active|spend_limit_exceeded")
_NO_CREDIT = re.compile(r"credit balance is too low|reached your specified (workspace )?API usage limit", re.IGNORECASE)
_BAD_KEY = re.compile(r"api key (not valid|expired)|(invalid|incorrect) (x-)?api.key", re.IGNORECASE)
# Faults that every case would meet: what a server says, what that means, and the fix.
_WRONG_SETUPS = (
    (
        r"image\(s\) may be provided in one",
        "takes too few images in one conversation",
        "restart vLLM with --limit-mm-per-prompt '{\"image\": 7}' or more, since the history counts",
    ),
    (
        r"image count \d+ exceeds limit",
        "takes too few images in one conversation",
        "restart SGLang with --limit-mm-data-per-request '{\"image\": 7}' or more, since the history counts",
    ),
    (
        r"not a multi-?modal model|image(_url| input)s? (is|are) (not|only) supported|does not support (image|vision)"
        r"|missing data required for image input",
        "takes no images for this model",
        "name a vision-language model",
    ),
    (
        r"on-demand throughput isn.t supported",
        "serves this model only through an inference profile",
        "name the profile, which is usually the model's id with us., eu. or global. before it",
    ),
)
_REFUSED = r"(unsupported|not support|n.t support|only support|deprecated|may only be|not permitted|not allowed)"
_NO_TEMPERATURE = re.compile(rf"temperature.{{0,40}}{_REFUSED}|{_REFUSED}.{{0,40}}temperature", re.IGNORECASE)
_NO_THINKING_SWITCH = re.compile(
    r"reasoning.effort|invalid reasoning value|think value|does not support thinking|only works in thinking mode"
    r"|thinking.(level|budget).{0,40}(not supported|invalid)",
    re.IGNORECASE,
)
_TOKEN_CEILING = re.compile(
    r"(?:maximum context length (?:is|of) (?:only )?|max_model_len=(?:max_total_tokens=)?|model supports at most "
    r"|max_tokens: \d+ > |exceeds the model limit of )(\d{1,9})",
    re.IGNORECASE,
)
_LARGE_IMAGE = re.compile(
    r"image.{0,40}(exceeds? .{0,30}(MB|max)|too (large|big))|exceeds? .{0,30}image size", re.IGNORECASE
)
_RETRY_DELAY = re.compile(r'"retryDelay"\s*:\s*"(\d{1,9}(?:\.\d{1,9})?)s"')
_UNKNOWN_MODEL = re.compile(
    r"\bmodel\b(?: \S+){0,2} (?:does not exist|(?:is |was )?not found)|(?:unknown|invalid|no such) model\b"
    r"|server is pinned to|not a valid model|model identifier is invalid",
    re.IGNORECASE,
)
_UNKNOWN_FIELD = re.compile(
    r"(unknown|unrecognized|unsupported|unexpected) (name|field|parameter|value|request argument)"
    r"|extra inputs are not permitted|does not support parameters",
    re.IGNORECASE,
)


class HttpError(Exception):
    """A response other than a completion. Its message is scrubbed."""

    def __init__(self, status: int, body: bytes | str, headers: Mapping[str, str], secrets: Sequence[str]) -> None:
        text = body if isinstance(body, str) else body.decode(errors="replace")
        message, self.code, self._type = _read_error(text)
        self.message = scrub(message, secrets).rstrip(".")
        self.status = status
        self.wait_seconds = _retry_after(headers, text)
        super().__init__(f"HTTP {status}: {self.message}" if self.message else f"HTTP {status}")

    @property
    def filtered(self) -> bool:
        return self.code in _FILTER_CODES

    @property
    def unknown_model(self) -> bool:
        named = self.code in ("model_not_found", "DeploymentNotFound") or _UNKNOWN_MODEL.search(self.message)
        return self.status == 404 or (self.status in (400, 403, 422, 500) and bool(named))

    def refuses(self, field: str) -> bool:
        return self.status in (400, 403, 422) and field in self.message.lower()

    @property
    def refuses_thinking_switch(self) -> bool:
        return self.status in (400, 422) and bool(_NO_THINKING_SWITCH.search(self.message))

    def as_backend_error(self, server: str, fields: Mapping[str, Any] | None = None) -> BackendError:
        """`fields` are those of the request, other than its messages."""

        def fatal(kind: pb.FailureKind.ValueType, problem: str, fix: str) -> BackendError:
            return BackendError(kind, f"{server} {problem} ({self}); {fix}.")

        status, wrong_setup = self.status, pb.FAILURE_KIND_MISCONFIGURED
        if status == 402 or _NO_CREDIT_CODES.search(f"{self.code} {self._type}") or _NO_CREDIT.search(self.message):
            return fatal(pb.FAILURE_KIND_QUOTA_SPENT, "says that the quota is spent", "add credit or raise the quota")
        if status in (401, 403, 407) or (status == 400 and _BAD_KEY.search(self.message)):
            fix = "give a valid key in CXRGATE_API_KEY, or in the model's api_key when there is a config file"
            return fatal(pb.FAILURE_KIND_UNAUTHORIZED, "refused the credentials", fix)
        for sign, problem, fix in _WRONG_SETUPS:
            if re.search(sign, self.message, re.IGNORECASE):
                return fatal(wrong_setup, problem, fix)
        if status in (408, 409, 429) or (status >= 500 and status != 501):
            return BackendError(
                pb.FAILURE_KIND_RETRIES_EXHAUSTED,
                f"{server} answered {self}.",
                retry=True,
                overloaded=status in (429, 503, 529),
                wait_seconds=self.wait_seconds,
            )
        if 300 <= status < 400:
            return fatal(wrong_setup, "redirects, and redirects are never followed", "give the final address")
        if status in (404, 405, 501):
            return fatal(wrong_setup, "serves no chat completions", "check the address, which usually ends in /v1")
        if refusal := self._refused_field(fields or {}):
            return fatal(wrong_setup, *refusal)
        if status == 413:
            fix = "raise the server's limit, or set image_max_side in the model's config"
            return fatal(pb.FAILURE_KIND_REJECTED, "found the request too large", fix)
        if _LARGE_IMAGE.search(self.message):
            fix = "set image_max_side in the model's config, such as 1568, or the largest images are left out"
            return fatal(pb.FAILURE_KIND_REJECTED, "found an image too large", fix)
        if _TOKEN_CEILING.search(self.message):
            fix = "lower --max-tokens, lengthen the server's context, or set image_max_side in the model's config"
            return fatal(pb.FAILURE_KIND_REJECTED, "has no room for this request", fix)
        return BackendError(pb.FAILURE_KIND_REJECTED, f"{server} rejected the request ({self}).")

    def _refused_field(self, fields: Mapping[str, Any]) -> tuple[str, str] | None:
        """The problem and the fix, where the server objects to a setting and not to this case."""
        if "temperature" in fields and _NO_TEMPERATURE.search(self.message):
            return "refused the temperature", "use --temperature server"
        if self.refuses_thinking_switch:
            fix = "leave out --thinking and --no-thinking, or give a reasoning_effort that it takes in --extra-body"
            return "refused the thinking setting", fix
        asked = fields.get("max_tokens", fields.get("max_completion_tokens"))
        ceiling = _TOKEN_CEILING.search(self.message)
        if ceiling and isinstance(asked, int) and asked >= int(ceiling[1]):
            return "has no room for a reply of that many tokens", f"set --max-tokens well below {ceiling[1]}"
        if self.code in ("unsupported_parameter", "unsupported_value") or _UNKNOWN_FIELD.search(self.message):
            named = max((name for name in fields if name in self.message), key=len, default=None)
            how = f"extra_body: {{{named}: null}}" if named else "a null in extra_body"
            return "refused a request field", f"stop asking for it, or leave it out with {how} in the model's config"
        return None


def _read_error(text: str) -> tuple[str, str, str]:
    """The message, the code and the type, from any of the shapes that servers use."""
    try:
        found: Any = orjson.loads(text)
    except orjson.JSONDecodeError:
        return text, "", ""
    code = kind = ""
    while True:
        if isinstance(found, list) and found:
            found = found[0]
        elif isinstance(found, dict) and "msg" in found and isinstance(found.get("loc"), list):
            # FastAPI names the field apart from the message, and repeats the whole input beside them.
            return f"{'.'.join(map(_word, found['loc']))}: {_word(found['msg'])}", code, kind
        elif isinstance(found, dict):
            code, kind = _word(found.get("code")) or code, _word(found.get("type")) or kind
            inner = found.get("error")
            found = inner if isinstance(inner, dict) else found.get("message") or found.get("detail") or inner
        else:
            return (found if isinstance(found, str) else text), code, kind


def _word(value: object) -> str:
    """Nothing for a list or an object, which can be nested too deep to print."""
    return str(value) if isinstance(value, str | int) else ""


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            seconds = float(headers.get(name, "")) * unit
        except ValueError:
            continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    try:
        return max(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0.0)
    except (ValueError, OverflowError):
        # Gemini gives the wait only in the body, as a RetryInfo.
        return float(delay[1]) if (delay := _RETRY_DELAY.search(body)) else None
