"""Who may call the gateway: TLS, client certificates and bearer tokens."""

import contextlib
import hmac
import logging
import ssl
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

import grpc

from cxrgate_common.wire import CONFIGURATIONS_KEY
from cxrgate_gateway.addresses import is_loopback, split_address
from cxrgate_gateway.config import GatewayConfig, Tls
from cxrgate_gateway.errors import ConfigError
from cxrgate_gateway.telemetry import log

_HEALTH = "/grpc.health.v1.Health/"


def check_exposure(config: GatewayConfig) -> None:
    if is_loopback(split_address(config.listen)[0]):
        return
    if not (config.tokens or (config.tls and config.tls.client_ca_file) or config.allow_unauthenticated):
        raise ConfigError(
            f"Anyone who can reach {config.listen} could use the models and their keys; "
            "set tokens or tls.client_ca_file, or allow it with --allow-unauthenticated."
        )
    if not config.tls:
        log(logging.WARNING, "no_tls", detail="Images and tokens cross the network unencrypted; set tls.")


def server_credentials(tls: Tls) -> grpc.ServerCredentials:
    # gRPC reports a bad certificate as a port that cannot be bound, so the files are tried here first.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(tls.cert_file, tls.key_file, password="")
    except OSError:
        raise ConfigError(
            f"tls.cert_file ({tls.cert_file}) and tls.key_file ({tls.key_file}) must be a readable PEM certificate "
            "and its unencrypted key."
        ) from None
    if tls.client_ca_file:
        try:
            context.load_verify_locations(tls.client_ca_file)
        except OSError:
            raise ConfigError(
                f"tls.client_ca_file ({tls.client_ca_file}) must be a readable PEM certificate."
            ) from None
    return grpc.ssl_server_credentials(
        [(tls.key_file.read_bytes(), tls.cert_file.read_bytes())],
        root_certificates=tls.client_ca_file.read_bytes() if tls.client_ca_file else None,
        require_client_auth=tls.client_ca_file is not None,
    )


class TokenCheck(grpc.aio.ServerInterceptor):
    """Guards everything but health, which probes must reach."""

    def __init__(self, readers: Sequence[Callable[[], str]]) -> None:
        self._readers = readers
        self._tokens = [read() for read in readers]

    async def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]], details: grpc.HandlerCallDetails
    ) -> Any:
        if details.method.startswith(_HEALTH) or self._accepts(dict(details.invocation_metadata).get("authorization")):
            return await continuation(details)
        # A streaming handler runs before any message is read, so a stranger cannot make us hold an image.
        return grpc.stream_stream_rpc_method_handler(_refuse)

    def _accepts(self, header: str | bytes | None) -> bool:
        scheme, _, offered = str(header).partition(" ")
        return scheme.lower() == "bearer" and any(
            hmac.compare_digest(offered.encode(), each.encode()) for each in self._valid_tokens()
        )

    def _valid_tokens(self) -> Iterator[str]:
        """Those read at the start, and then what their files hold now, since a GitOps tool may replace a Secret."""
        yield from self._tokens
        for read in self._readers:
            with contextlib.suppress(ConfigError):
                yield read()


class ConfigurationCheck(grpc.aio.ServerInterceptor):
    """During an upgrade, keeps one model from answering a Job that tests another under the same name."""

    def __init__(self, served: str) -> None:
        self._served = set(served.split())

    async def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]], details: grpc.HandlerCallDetails
    ) -> Any:
        if self._served.issuperset(str(dict(details.invocation_metadata).get(CONFIGURATIONS_KEY, "")).split()):
            return await continuation(details)
        return grpc.stream_stream_rpc_method_handler(_send_elsewhere)


async def _send_elsewhere(_: object, context: grpc.aio.ServicerContext[Any, Any]) -> None:
    """A client repeats such a call, on each replica in turn."""
    await context.abort(grpc.StatusCode.UNAVAILABLE, "it serves another configuration of the model than this Job tests")


async def _refuse(_: object, context: grpc.aio.ServicerContext[Any, Any]) -> None:
    log(logging.WARNING, "refused", code="UNAUTHENTICATED", peer=context.peer())
    await context.abort(grpc.StatusCode.UNAUTHENTICATED, "The gateway needs a valid bearer token.")
