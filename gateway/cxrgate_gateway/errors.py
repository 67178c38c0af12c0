"""The gateway's own errors. A message is one sentence with the cause and, where known, the fix."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cxrgate_common.errors import GatewayError
from cxrgate_common.v1 import gateway_pb2 as pb

if TYPE_CHECKING:
    import grpc


class ConfigError(GatewayError):
    """The gateway cannot start with this configuration."""


class RequestError(GatewayError):
    """The client's request is wrong. It becomes a gRPC status."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


class BackendError(GatewayError):
    """One attempt on a model server failed. `kind` is what the client is told if no retry succeeds.

    `retry` asks for another attempt, no sooner than `wait_seconds`, and `overloaded` for fewer calls at once.
    """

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


def misconfigured(message: str) -> BackendError:
    """The error for a fault that every other call would meet too, and that the model's config can correct."""
    return BackendError(pb.FAILURE_KIND_MISCONFIGURED, message)
