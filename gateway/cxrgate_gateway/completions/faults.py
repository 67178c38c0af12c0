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

_FILTER_CODES = ("content_filter", "content_policy_violation")
_NO_CREDIT = re.compile(r"credit balance is too low", re.IGNORECASE)
_BAD_KEY = re.compile(r"api key (not valid|expired)|(invalid|incorrect) (x-)?api.key", re.IGNORECASE)
_IMAGE_CAP = re.compile(r"image\(s\) may be provided in one")
_NO_IMAGES = re.compile(
    r"not a multi-?modal model|image(_url| input)s? (is|are) (not|only) supported|does not support (image|vision)",
    re.IGNORECASE,
)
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
        message, self.code = _read_error(body)
        self.message = scrub(message, secrets).rstrip(".")
        self.status = status
        self.wait_seconds = _retry_after(headers)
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

    def as_backend_error(self, server: str) -> BackendError:
        def fatal(kind: pb.FailureKind.ValueType, problem: str, fix: str) -> BackendError:
            return BackendError(kind, f"{server} {problem} ({self}); {fix}.")

        status, wrong_setup = self.status, pb.FAILURE_KIND_MISCONFIGURED
        if status == 402 or self.code == "insufficient_quota" or _NO_CREDIT.search(self.message):
            return fatal(pb.FAILURE_KIND_QUOTA_SPENT, "says that the quota is spent", "add credit or raise the quota")
        if status in (401, 403, 407) or (status == 400 and _BAD_KEY.search(self.message)):
            fix = "give a valid key in CXRGATE_API_KEY, or in the model's api_key when there is a config file"
            return fatal(pb.FAILURE_KIND_UNAUTHORIZED, "refused the credentials", fix)
        if _IMAGE_CAP.search(self.message):
            fix = "restart vLLM with --limit-mm-per-prompt '{\"image\": 7}' or more, since the history counts"
            return fatal(wrong_setup, "takes too few images in one conversation", fix)
        if _NO_IMAGES.search(self.message):
            return fatal(wrong_setup, "takes no images for this model", "name a vision-language model")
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
        if self.code in ("unsupported_parameter", "unsupported_value") or _UNKNOWN_FIELD.search(self.message):
            fix = "stop asking for it, or leave it out with extra_body: {FIELD: null} in the model's config"
            return fatal(wrong_setup, "refused a request field", fix)
        if status == 413:
            fix = "raise the server's limit, or set image_max_side in the model's config"
            return fatal(pb.FAILURE_KIND_REJECTED, "found the request too large", fix)
        return BackendError(pb.FAILURE_KIND_REJECTED, f"{server} rejected the request ({self}).")


def _read_error(body: bytes | str) -> tuple[str, str]:
    """The message and the code, from any of the shapes that servers use."""
    text = body if isinstance(body, str) else body.decode(errors="replace")
    try:
        found: Any = orjson.loads(text)
    except orjson.JSONDecodeError:
        return text, ""
    code = ""
    while True:
        if isinstance(found, list) and found:
            found = found[0]
        elif isinstance(found, dict) and "msg" in found and isinstance(found.get("loc"), list):
            # FastAPI names the field apart from the message, and repeats the whole input beside them.
            return f"{'.'.join(map(str, found['loc']))}: {found['msg']}", code
        elif isinstance(found, dict):
            code = str(found.get("code") or code)
            inner = found.get("error")
            found = inner if isinstance(inner, dict) else found.get("message") or found.get("detail") or inner
        else:
            return (found if isinstance(found, str) else text), code


def _retry_after(headers: Mapping[str, str]) -> float | None:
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
        return None
