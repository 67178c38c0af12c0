"""How a model server is reached: trust, proxies, and what a network fault means."""

import asyncio
import base64
import os
import socket
import ssl
import urllib.request
import zlib
from collections.abc import AsyncGenerator, AsyncIterable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import certifi
from yarl import URL

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.addresses import is_loopback
from cxrgate_gateway.errors import BackendError, ConfigError
from cxrgate_gateway.http_client.faults import HttpError
from cxrgate_gateway.reply_limits import MAX_REPLY_BYTES, MAX_REPLY_BYTES_WITH_LOGPROBS, parse_reply, too_large
from cxrgate_gateway.scrub import scrub

# Under uvicorn's five seconds, so that we never write to a connection that the server is closing.
_IDLE_SECONDS = 4
_MAX_ERROR_BYTES = 1 << 18
# Only a few replies are read past this size at once, so that memory is not the limit times the concurrency.
_LARGE_BYTES = 1 << 20
_LARGE_AT_ONCE = 4
_PIECE_BYTES = 1 << 16


@dataclass(frozen=True, slots=True)
class HttpRequest:
    url: str
    """As it is to be sent, with all that needs it already escaped."""
    headers: Mapping[str, str]
    body: bytes | AsyncIterable[bytes] | None = None
    connect_seconds: float | None = None
    method: str = "POST"


@dataclass(frozen=True, slots=True)
class HttpReply:
    status: int
    headers: Mapping[str, str]
    data: bytes

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    def json(self) -> Any:
        """The parsed body, or None when it is not JSON."""
        return parse_reply(self.data)


class Connection:
    """Sends HTTP requests to one server. It follows no redirect and keeps no cookie.

    It uses aiohttp, since httpx's own pool collapses under slow calls.
    """

    def __init__(self, server: str, ca_file: Path | None, secrets: Sequence[str]) -> None:
        self._server = server
        self._secrets = secrets
        self._private_trust = _private_trust(ca_file) if ca_file else None
        self._sessions: dict[str, _Session] = {}
        self._large_replies = asyncio.Semaphore(_LARGE_AT_ONCE)

    async def fetch(self, request: HttpRequest, limit: int = MAX_REPLY_BYTES_WITH_LOGPROBS) -> HttpReply:
        """The response, whatever its status. `limit` is the most bytes of a reply, as sent and decompressed."""
        url = URL(request.url, encoded=True)
        if url.raw_authority not in self._sessions:
            self._sessions[url.raw_authority] = _Session(url, self._private_trust)
        try:
            async with self._sessions[url.raw_authority].request(url, request) as response:
                data = await self._read(response, limit)
        except (aiohttp.ClientError, OSError, zlib.error) as error:
            raise _network_failure(error, self._server, self._secrets) from None
        return HttpReply(response.status, response.headers, data)

    async def send(self, request: HttpRequest, limit: int = MAX_REPLY_BYTES) -> Any:
        """The parsed body, or None when it is not JSON. An error response raises `HttpError`."""
        reply = await self.fetch(request, limit)
        if not reply.is_success:
            raise HttpError(reply.status, reply.data, reply.headers, self._secrets)
        parsed = reply.json()
        if isinstance(parsed, dict) and parsed.get("error") and not parsed.get("choices"):
            # A router that has already sent its 200 puts the real status in the body.
            code = parsed["error"].get("code") if isinstance(parsed["error"], dict) else None
            status = code if isinstance(code, int) and 400 <= code < 600 else 500
            raise HttpError(status, reply.data[:_MAX_ERROR_BYTES], reply.headers, self._secrets)
        return parsed

    async def aclose(self) -> None:
        for session in self._sessions.values():
            await session.aclose()

    async def _read(self, response: aiohttp.ClientResponse, limit: int) -> bytes:
        """An error's body is cut short, since its status and its start say enough."""
        is_success, data = 200 <= response.status < 300, bytearray()
        limit = limit if is_success else _MAX_ERROR_BYTES
        async with aclosing(_pieces(response)) as pieces, AsyncExitStack() as stack:
            async for piece, received in pieces:
                if len(data) <= _LARGE_BYTES < len(data) + len(piece):
                    await stack.enter_async_context(self._large_replies)
                data += piece
                if max(len(data), received) > limit:
                    if is_success:
                        # The error's traceback would hold it until the garbage is next collected.
                        data.clear()
                        raise too_large(limit)
                    break
        return bytes(data)


class _Session:
    """The pool of connections to one host."""

    def __init__(self, url: URL, private_trust: ssl.SSLContext | None) -> None:
        self._trust = private_trust or _public_trust(url)
        self._proxy, self._proxy_headers = _proxy(url)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("User-Agent", "Accept", "Content-Type"),
            auto_decompress=False,
        )

    def request(self, url: URL, request: HttpRequest) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        return self._session.request(
            request.method,
            url,
            # The one compression that `_pieces` can undo a little at a time.
            headers={**request.headers, "accept-encoding": "gzip"},
            data=request.body or None,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(connect=request.connect_seconds),
            ssl=self._trust,
            proxy=self._proxy,
            proxy_headers=self._proxy_headers,
        )

    async def aclose(self) -> None:
        await self._session.close()


async def _pieces(response: aiohttp.ClientResponse) -> AsyncGenerator[tuple[bytes, int], None]:
    """The body, decompressed in pieces of a bounded size, each with the number of bytes received so far."""
    compressed = response.headers.get("content-encoding", "").lower() in ("gzip", "deflate")
    decompressor, count = zlib.decompressobj(zlib.MAX_WBITS | 32) if compressed else None, 0
    while received := await response.content.read(_PIECE_BYTES):
        count += len(received)
        if not decompressor:
            yield received, count
            continue
        yield b"" if decompressor.eof else decompressor.decompress(received, _PIECE_BYTES), count
        while not decompressor.eof and (piece := decompressor.decompress(decompressor.unconsumed_tail, _PIECE_BYTES)):
            yield piece, count


def _private_trust(ca_file: Path) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError:
        raise ConfigError(f"The ca_file {ca_file} is missing or holds no PEM certificate.") from None


def _public_trust(url: URL) -> ssl.SSLContext:
    if url.scheme == "http":
        # Never used, and loading the public roots takes longer than a hundred calls.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # The machine's own store is where a hospital puts its authority, and it obeys SSL_CERT_FILE.
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


def _proxy(url: URL) -> tuple[URL | None, dict[str, str]]:
    """Its address, and the headers with its login."""
    proxies = urllib.request.getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or is_loopback(url.host or "") or urllib.request.proxy_bypass(url.raw_authority):
        return None, {}
    if "://" not in address:
        address = f"http://{address}"
    if not address.startswith(("http://", "https://")):
        message = f"Only HTTP proxies can be used; change the proxy variables, or add {url.host} to NO_PROXY."
        raise BackendError(pb.FAILURE_KIND_MISCONFIGURED, message)
    import httpx  # which reads a login such as DOMAIN\user, as yarl does not

    try:
        proxy = httpx.Proxy(address)
        # aiohttp sends this header to the proxy alone, as Proxy-Authorization.
        login = proxy.raw_auth and base64.b64encode(b":".join(proxy.raw_auth)).decode()
        return URL(str(proxy.url)), {"Authorization": f"Basic {login}"} if login else {}
    except (ValueError, httpx.InvalidURL):
        # Their messages may quote the password.
        message = "The proxy variable is not a valid address; correct it, and write # or / in a password as %23 or %2F."
        raise BackendError(pb.FAILURE_KIND_MISCONFIGURED, message) from None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _network_failure(error: Exception, server: str, secrets: Sequence[str]) -> BackendError:
    if isinstance(error, aiohttp.InvalidURL):
        return BackendError(pb.FAILURE_KIND_MISCONFIGURED, f"{server} is not a valid address; correct the endpoint.")
    chain = list(_causes(error))
    if reason := next((each.verify_message for each in chain if hasattr(each, "verify_message")), None):
        return BackendError(
            pb.FAILURE_KIND_UNREACHABLE,
            f"The certificate of {server} is not trusted ({reason.rstrip('.')}); "
            "name its authority in the model's ca_file, or in SSL_CERT_FILE.",
        )
    if any(isinstance(each, aiohttp.ClientSSLError) for each in chain):
        return BackendError(pb.FAILURE_KIND_UNREACHABLE, f"{server} did not complete TLS; check whether it is http://.")
    never_connected = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)
    if any(isinstance(each, never_connected) for each in chain):
        return BackendError(
            pb.FAILURE_KIND_UNREACHABLE,
            f"Cannot connect to {server} ({_reason(chain, secrets)}); start the server or correct the address.",
            retry=True,
        )
    return BackendError(
        pb.FAILURE_KIND_RETRIES_EXHAUSTED, f"{server} closed the connection without a whole HTTP response.", retry=True
    )


def _reason(chain: list[BaseException], secrets: Sequence[str]) -> str:
    for each in reversed(chain):
        if isinstance(each, socket.gaierror):
            return "its name is unknown"
        if isinstance(each, TimeoutError):
            return "no answer"
        if isinstance(each, aiohttp.ClientHttpProxyError):
            return f"the proxy answered HTTP {each.status}"
        if isinstance(each, OSError) and each.errno:
            return os.strerror(each.errno).lower()
    return scrub(str(chain[0]), secrets)
