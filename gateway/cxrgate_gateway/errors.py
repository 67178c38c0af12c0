"""Every error of the gateway. A message is one sentence with the cause and, where known, the fix."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import grpc

    from cxrgate_gateway.v1 import gateway_pb2 as pb


class GatewayError(Exception):
    """The root of the tree."""


class ConfigError(GatewayError):
    """The gateway cannot start with this configuration."""


class ImageError(GatewayError):
    """The bytes hold no picture that can be rendered. The message reads well after "<file name>: "."""


class RequestError(GatewayError):
    """The client's request is wrong. It becomes a gRPC status."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


class BackendError(GatewayError):
    """One attempt on a model server failed. `kind` is what the client is told if no retry succeeds."""

    def __init__(
        self,
        kind: pb.FailureKind.ValueType,
        message: str,
        *,
        retry: bool = False,
        overloaded: bool = False,
        wait_seconds: float | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry = retry
        self.overloaded = overloaded
        self.wait_seconds = wait_seconds
