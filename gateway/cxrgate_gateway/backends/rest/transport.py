"""Takes images to a vendor's API and brings back its final reply, whatever that reply is then read for."""

import asyncio
import re
import time
import uuid
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx

from cxrgate_common.imaging import off_loop
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.base import kept_for_retries
from cxrgate_gateway.backends.rest.config import PLACEHOLDER, PollOptions, RestConfig
from cxrgate_gateway.backends.rest.expressions import Reader
from cxrgate_gateway.backends.rest.upload import Images, Upload, make_upload
from cxrgate_gateway.errors import BackendError, ConfigError, misconfigured
from cxrgate_gateway.http_client.connection import Connection, HttpReply, HttpRequest
from cxrgate_gateway.http_client.faults import HttpError
from cxrgate_gateway.scrub import scrub

_CONNECT_SECONDS = 10
_PROBE_SECONDS = 10
POLL_SECONDS = 30.0
# With these a product may be turning an image away. Other statuses are about the address, the key or the load.
_MAY_DECLINE = (400, 406, 412, 415, 422)


@dataclass(frozen=True, slots=True)
class Answer:
    """How an exchange ended. The final reply is in the call's `Reader`."""

    declined: str | None
    warnings: tuple[str, ...]


@dataclass(slots=True)
class _Progress:
    """How far a call has come. A retry goes on from here."""

    upload: Upload | None = None
    warnings: tuple[str, ...] = ()
    idempotency_key: str = field(default_factory=lambda: str(uuid.uuid4()))
    submitted_at: float = 0
    # The reply to the submission.
    receipt: Any = None
    job: httpx.URL | None = None
    result: httpx.URL | None = None


class Transport:
    def __init__(self, config: RestConfig) -> None:
        self._config, self._server = config, config.public_endpoint
        self.secrets = config.secrets()
        try:
            self._url = httpx.URL(config.endpoint).copy_with(userinfo=b"")
        except (httpx.InvalidURL, UnicodeError):
            raise ConfigError(f"{self._server} is not a valid address; correct the endpoint.") from None
        self._headers = {"accept": "application/json", "user-agent": "cxrgate", **config.request_headers()}
        self._connection = Connection(self._server, config.ca_file, self.secrets)

    async def aclose(self) -> None:
        await self._connection.aclose()

    async def probe(self) -> None:
        """Fails only on a server that is down or refuses the key, since an API need not serve GET at all."""
        reply = await self._get(self._url, _PROBE_SECONDS, pb.FAILURE_KIND_UNREACHABLE)
        if reply.status in (502, 503, 504):
            message = f"{self._server} is not ready ({self._error(reply)}); start it, or wait until it has loaded."
            raise BackendError(pb.FAILURE_KIND_UNREACHABLE, message, retry=True)
        # Not 403, which API gateways give for a method that has no route.
        if reply.status == 401:
            raise self._failure(reply)

    async def exchange(self, images: Images, reader: Reader) -> Answer:
        """One attempt. It submits the images unless an earlier attempt did, and waits for any job to end."""
        progress: _Progress = kept_for_retries.get({}).setdefault("rest", _Progress())
        poll = self._config.poll
        if progress.job is None:
            reply = await self._submit(images, progress)
            declined = self._read(reply, reader)
            if poll is None or declined:
                if (reply.status == 202 or reader.reply is None) and not declined:
                    raise misconfigured(
                        f"{self._server} took a job (HTTP {reply.status}); add `poll` to the model's config."
                    )
                return Answer(declined, progress.warnings)
            progress.job = self._job_url(poll, reply, reader)
            progress.upload, progress.receipt, progress.submitted_at = None, reader.reply, time.monotonic()
        assert poll
        return Answer(await self._await_job(poll, progress, reader), progress.warnings)

    async def _submit(self, images: Images, progress: _Progress) -> HttpReply:
        config = self._config
        if progress.upload is None:
            progress.upload = await off_loop(make_upload, images, config.request, config.image_max_side)
            progress.warnings = progress.upload.warnings
        headers = {"content-type": progress.upload.content_type}
        if config.poll:
            # If the reply to a submission is lost, a server that knows this header starts no second job.
            headers["idempotency-key"] = progress.idempotency_key
        request = HttpRequest(str(self._url), self._headers | headers, progress.upload.body, _CONNECT_SECONDS)
        return await self._connection.fetch(request)

    async def _await_job(self, poll: PollOptions, progress: _Progress, reader: Reader) -> str | None:
        """Returns the reason if the job ends in a refusal."""
        assert progress.job
        deadline = progress.submitted_at + self._config.timeout_seconds
        while progress.result is None:
            await asyncio.sleep(min(poll.every_seconds, max(0, deadline - time.monotonic())))
            reply = await self._get_job(progress.job)
            if declined := self._read(reply, reader):
                return declined
            if reply.status != 202 and _is_done(poll, reader):
                if poll.result is None:
                    return None
                if isinstance(progress.receipt, dict) and isinstance(reader.reply, dict):
                    # A status need not repeat the job's id.
                    reader.reply = progress.receipt | reader.reply
                progress.result = self._link("poll.result", poll.result, reader)
            elif time.monotonic() >= deadline:
                # Not retried: another job would only lengthen the queue.
                raise BackendError(
                    pb.FAILURE_KIND_RETRIES_EXHAUSTED,
                    f"{self._server} did not finish the job in {self._config.timeout_seconds:g} s; "
                    "check poll.done, lower the concurrency, or raise timeout_seconds in the model's config.",
                )
        reply = await self._get_job(progress.result)
        if reply.status == 202:
            raise BackendError(pb.FAILURE_KIND_RETRIES_EXHAUSTED, f"{self._server} has no result yet.", retry=True)
        return self._read(reply, reader)

    async def _get_job(self, url: httpx.URL) -> HttpReply:
        reply = await self._get(url, POLL_SECONDS, pb.FAILURE_KIND_RETRIES_EXHAUSTED)
        if reply.status == 404:
            # A replica may not know of the job yet.
            where = scrub(url.path, self.secrets)
            message = f"{self._server} has no job at {where} ({self._error(reply)}); check poll.url and poll.result."
            raise BackendError(pb.FAILURE_KIND_RETRIES_EXHAUSTED, message, retry=True)
        return reply

    async def _get(self, url: httpx.URL, seconds: float, if_silent: pb.FailureKind.ValueType) -> HttpReply:
        try:
            async with asyncio.timeout(seconds):
                return await self._connection.fetch(HttpRequest(str(url), self._headers, method="GET"))
        except TimeoutError:
            message = f"{self._server} did not answer in {seconds:g} s; check the server."
            raise BackendError(if_silent, message, retry=True) from None

    def _read(self, reply: HttpReply, reader: Reader) -> str | None:
        """Gives the reply to the reader, and returns the reason if it is a refusal. Raises for a fault."""
        body, expressions = reply.json(), self._config.response
        reader.reply = body
        can_decline = body is not None and (reply.is_success or reply.status in _MAY_DECLINE)
        if can_decline and (declined := reader.reason("response.declined", expressions.declined)):
            return declined
        if not reply.is_success:
            raise self._failure(reply)
        if body is None:
            # A job that is accepted or still running may have no body.
            if reply.status in (201, 202):
                return None
            said = scrub(reply.data.decode(errors="replace"), self.secrets)[:80] or "nothing"
            message = f"{self._server} answered with something other than JSON ({said})."
            raise BackendError(pb.FAILURE_KIND_RETRIES_EXHAUSTED, message, retry=True)
        if failed := reader.reason("response.failed", expressions.failed):
            raise BackendError(pb.FAILURE_KIND_REJECTED, f"{self._server} reported a failure ({failed.rstrip('.')}).")
        return None

    def _job_url(self, poll: PollOptions, reply: HttpReply, reader: Reader) -> httpx.URL:
        if poll.url:
            return self._link("poll.url", poll.url, reader)
        if location := reply.headers.get("operation-location") or reply.headers.get("location"):
            return self._on_own_origin("The Location header", location)
        raise misconfigured(f"{self._server} gave the job no Location header; say where it is with poll.url.")

    def _link(self, key: str, link: str, reader: Reader) -> httpx.URL:
        def found(expression: str) -> str:
            value = reader.find(key, expression)
            if isinstance(value, bool) or not isinstance(value, str | int) or value == "":
                raise misconfigured(
                    f"{key} found {reader.shown(value)}, which is no address or id; `cxrgate check` shows the reply."
                )
            return str(value)

        def filled(placeholder: re.Match[str]) -> str:
            return quote(found(placeholder[1]), safe="", errors="replace")

        return self._on_own_origin(key, PLACEHOLDER.sub(filled, link) if link.startswith("/") else found(link))

    def _on_own_origin(self, source: str, address: str) -> httpx.URL:
        """The key goes with every request, so a reply must not be able to send one elsewhere."""
        try:
            url = self._url.join(address).copy_with(userinfo=b"", fragment=None)
        except (httpx.InvalidURL, ValueError):
            raise misconfigured(f"{source} is not a valid address; write poll.url as a path, /jobs/{{id}}.") from None
        if (url.scheme, url.raw_host, url.port) != (self._url.scheme, self._url.raw_host, self._url.port):
            origin = scrub(f"{url.scheme}://{url.netloc.decode()}", self.secrets)
            raise misconfigured(
                f"{source} points to {origin}, and only the endpoint's own scheme, host and port are ever called; "
                "give the path there instead, as in poll.url: /jobs/{id}."
            )
        return url

    def _error(self, reply: HttpReply) -> HttpError:
        return HttpError(reply.status, reply.data, reply.headers, self.secrets)

    def _failure(self, reply: HttpReply) -> BackendError:
        error = self._error(reply)
        if reply.status in (404, 405, 501):
            return misconfigured(f"{self._server} takes no such request ({error}); give the call's whole address.")
        if reply.status in _MAY_DECLINE:
            return BackendError(
                pb.FAILURE_KIND_REJECTED,
                f"{self._server} rejected the request ({error}); check `request` in the model's config, "
                "or set response.declined if this is how it turns an image away.",
            )
        if reply.status == 500:
            # Serving frameworks answer so to a field that is missing or misnamed.
            message = f"{self._server} answered {error}; if it always does, check `request` in the model's config."
            return BackendError(pb.FAILURE_KIND_RETRIES_EXHAUSTED, message, retry=True, wait_seconds=error.wait_seconds)
        return error.as_backend_error(self._server)


def _is_done(poll: PollOptions, reader: Reader) -> bool:
    done = reader.find("poll.done", poll.done, expected=False)
    # Taking any text for true would read a job that is "pending" as its result.
    if not isinstance(done, bool | None):
        raise misconfigured(
            f"poll.done found {reader.shown(done)}, and must give true or false; write it as status == 'done'."
        )
    return bool(done)
