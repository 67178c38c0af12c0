"""How a model server is reached: trust, proxies, and what a network fault means."""

import os
import socket
import ssl
import urllib.request
from collections.abc import Iterator, Sequence
from pathlib import Path

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from cxrgate_gateway.addresses import is_loopback
from cxrgate_gateway.errors import BackendError, ConfigError
from cxrgate_gateway.scrub import scrub
from cxrgate_gateway.v1 import gateway_pb2 as pb

# Under uvicorn's five seconds, so that we never write to a connection that the server is closing.
_IDLE_SECONDS = 4


def open_transport(url: httpx.URL, ca_file: Path | None) -> AiohttpTransport:
    """It follows no redirect and keeps no cookie. httpx's own pool collapses with hundreds of slow calls."""
    limits = httpx.Limits(max_connections=None, keepalive_expiry=_IDLE_SECONDS)
    return AiohttpTransport(verify=_trust(url, ca_file), limits=limits, proxy=_proxy(url))


def _trust(url: httpx.URL, ca_file: Path | None) -> ssl.SSLContext:
    if ca_file:
        try:
            return ssl.create_default_context(cafile=ca_file)
        except OSError:
            raise ConfigError(f"The ca_file {ca_file} is missing or holds no PEM certificate.") from None
    if url.scheme == "http":
        # Never used, and loading the public roots takes longer than a hundred calls.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return context


def _proxy(url: httpx.URL) -> httpx.Proxy | None:
    proxies = urllib.request.getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or is_loopback(url.host) or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    if "://" not in address:
        address = f"http://{address}"
    if not address.startswith(("http://", "https://")):
        raise ConfigError(f"Only HTTP proxies can be used; change the proxy variables, or add {url.host} to NO_PROXY.")
    return httpx.Proxy(address)


def causes(error: BaseException | None) -> Iterator[BaseException]:
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def network_failure(error: Exception, server: str, secrets: Sequence[str]) -> BackendError:
    chain = list(causes(error))
    if invalid := next((each for each in chain if isinstance(each, ssl.SSLCertVerificationError)), None):
        return BackendError(
            pb.FAILURE_KIND_UNREACHABLE,
            f"The certificate of {server} is not trusted ({invalid.verify_message.rstrip('.')}); "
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
