"""Runs the gateway as a gRPC server, with its health and metrics listeners."""

import asyncio
import logging
import os
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import grpc
import prometheus_client
from grpc_health.v1 import health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from cxrgate_common.v1.gateway_pb2_grpc import add_GatewayServiceServicer_to_server
from cxrgate_common.wire import CONFIGURATIONS_VARIABLE, SERVER_OPTIONS, SERVICE_NAME
from cxrgate_gateway.access import ConfigurationCheck, TokenCheck, check_exposure, server_credentials
from cxrgate_gateway.addresses import split_address, with_port
from cxrgate_gateway.config import GatewayConfig
from cxrgate_gateway.errors import ConfigError
from cxrgate_gateway.gateway import Gateway
from cxrgate_gateway.service import GatewayService, HealthService
from cxrgate_gateway.telemetry import log

_FOREVER = 2**31 - 1


@asynccontextmanager
async def running_server(config: GatewayConfig) -> AsyncIterator[str]:
    """Yields the bound address. Leaving lets calls finish for `drain_seconds`, unless an error is the reason."""
    check_exposure(config)
    credentials = server_credentials(config.tls) if config.tls else None
    interceptors: list[grpc.aio.ServerInterceptor] = [ConfigurationCheck(os.environ.get(CONFIGURATIONS_VARIABLE, ""))]
    if config.tokens:
        interceptors.insert(0, TokenCheck([token.read for token in config.tokens]))
    gateway, health = Gateway(config), HealthService()
    async with AsyncExitStack() as stack:
        stack.push_async_callback(gateway.aclose)
        await gateway.open_all()
        # Old connections are retired so that clients find new replicas. Their open streams may take any time.
        ageing = (
            ("grpc.max_connection_age_ms", int(config.max_connection_age_seconds * 1000)),
            ("grpc.max_connection_age_grace_ms", _FOREVER),
        )
        server = grpc.aio.server(interceptors=interceptors, options=(*SERVER_OPTIONS, *ageing))
        add_GatewayServiceServicer_to_server(GatewayService(gateway), server)
        health_pb2_grpc.add_HealthServicer_to_server(health, server)
        reflection.enable_server_reflection((SERVICE_NAME, "grpc.health.v1.Health", reflection.SERVICE_NAME), server)
        bound = {"listen": await _start(stack, server, "listen", config.listen, credentials)}
        if config.metrics_listen:
            bound["metrics_listen"] = _serve_metrics(stack, gateway, config.metrics_listen)
        if config.health_listen:
            probes = grpc.aio.server(options=(("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", 1024)))
            health_pb2_grpc.add_HealthServicer_to_server(health, probes)
            bound["health_listen"] = await _start(stack, probes, "health_listen", config.health_listen, None)
        log(logging.INFO, "listening", **bound, tls=bool(config.tls), models=list(config.models))
        yield bound["listen"]
        log(logging.INFO, "draining", seconds=config.drain_seconds)
        health.draining.set()
        await server.stop(config.drain_seconds)
    log(logging.INFO, "stopped")


async def serve(config: GatewayConfig) -> None:
    """Serves until SIGTERM or SIGINT, then drains. A second signal stops at once."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()

    async def run() -> None:
        async with running_server(config):
            await stop.wait()

    task = asyncio.create_task(run())
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, lambda: task.cancel() if stop.is_set() else stop.set())
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()


async def _start(
    stack: AsyncExitStack, server: grpc.aio.Server, key: str, address: str, credentials: grpc.ServerCredentials | None
) -> str:
    try:
        # gRPC gives no reason for a failure, and is content with one of a name's several addresses.
        _try_binding(address)
        port = server.add_secure_port(address, credentials) if credentials else server.add_insecure_port(address)
    except (OSError, RuntimeError) as error:
        raise _cannot_listen(key, address, error) from None
    await server.start()
    stack.push_async_callback(server.stop, None)
    return with_port(address, port)


def _try_binding(address: str) -> None:
    host, port = split_address(address)
    # gRPC serves [::] on IPv4 where there is no IPv6.
    host = {"::": "0.0.0.0", "localhost": "127.0.0.1"}.get(host, host)
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        trial.bind((host, port))


def _serve_metrics(stack: AsyncExitStack, gateway: Gateway, address: str) -> str:
    host, port = split_address(address)
    registry = gateway.metrics.registry
    prometheus_client.ProcessCollector(registry=registry)
    try:
        server, _ = prometheus_client.start_http_server(port, host, registry)
    except OSError as error:
        raise _cannot_listen("metrics_listen", address, error) from None
    stack.callback(server.server_close)
    stack.push_async_callback(asyncio.to_thread, server.shutdown)
    return with_port(address, server.server_port)


def _cannot_listen(key: str, address: str, error: Exception) -> ConfigError:
    reason = f" ({error.strerror.lower()})" if isinstance(error, OSError) and error.strerror else ""
    return ConfigError(f"Cannot listen on {address}{reason}; stop what holds the port, or change `{key}`.")
