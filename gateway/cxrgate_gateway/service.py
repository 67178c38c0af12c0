"""The gRPC services: thin wrappers over the gateway, and its health."""

import asyncio
import logging
import re
import secrets
from collections.abc import AsyncIterator, Awaitable
from typing import Any, TypeVar

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_common.v1.gateway_pb2_grpc import GatewayServiceServicer
from cxrgate_common.wire import REQUEST_ID_KEY, SERVICE_NAME
from cxrgate_gateway.errors import RequestError
from cxrgate_gateway.gateway import Gateway
from cxrgate_gateway.telemetry import log, request_id, stack_of

Response = TypeVar("Response")
Context = grpc.aio.ServicerContext[Any, Any]


class GatewayService(GatewayServiceServicer):
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    async def ListModels(self, request: pb.ListModelsRequest, context: Context) -> pb.ListModelsResponse:
        return await _handle(self._gateway.list_models(request), context, _id_of(context))

    async def DescribeModel(self, request: pb.DescribeModelRequest, context: Context) -> pb.DescribeModelResponse:
        return await _handle(self._gateway.describe_model(request), context, _id_of(context))

    async def Classify(self, request: pb.ClassifyRequest, context: Context) -> pb.ClassifyResponse:
        return await _handle(self._gateway.classify(request), context, _id_of(context))

    async def Segment(self, request: pb.SegmentRequest, context: Context) -> pb.SegmentResponse:
        return await _handle(self._gateway.segment(request), context, _id_of(context))

    async def Detect(self, request: pb.DetectRequest, context: Context) -> pb.DetectResponse:
        return await _handle(self._gateway.detect(request), context, _id_of(context))

    async def Chat(
        self, request_iterator: AsyncIterator[pb.ChatRequest], context: Context
    ) -> AsyncIterator[pb.ChatResponse]:
        conversation, stream_id, turn = self._gateway.conversation(), _id_of(context), 0
        # A request is let go as soon as it is handed on, so that its images are not held twice while the model works.
        while (request := await context.read()) is not grpc.aio.EOF:
            turn += 1
            work = conversation.turn(request)
            del request
            yield await _handle(work, context, f"{stream_id}.{turn}")


def _id_of(context: Context) -> str:
    for key, value in context.invocation_metadata() or ():
        if key == REQUEST_ID_KEY and isinstance(value, str) and re.fullmatch(r"[\w.:/=-]{1,128}", value):
            return value
    return secrets.token_hex(8)


async def _handle(work: Awaitable[Response], context: Context, identifier: str) -> Response:
    request_id.set(identifier)
    try:
        return await work
    except RequestError as error:
        code, message = error.code, str(error)
        log(logging.WARNING, "refused", code=code.name)
    except Exception as error:
        # gRPC would send the error's text to the client, whatever it holds.
        code, message = grpc.StatusCode.INTERNAL, f"A fault in the gateway; its log has the trace, under {identifier}."
        log(logging.ERROR, "fault", stack=stack_of(error))
    return await context.abort(code, message)


class HealthService(health_pb2_grpc.HealthServicer):  # type: ignore[misc]
    """The standard service. The library's own never ends a watch, which would hold up every drain.

    The base class answers UNIMPLEMENTED to any method that a later version of the standard adds.
    """

    def __init__(self) -> None:
        self.draining = asyncio.Event()

    async def Check(self, request: Any, context: Context) -> Any:
        if request.service not in ("", SERVICE_NAME):
            await context.abort(grpc.StatusCode.NOT_FOUND, "There is no such service.")
        return health_pb2.HealthCheckResponse(status="NOT_SERVING" if self.draining.is_set() else "SERVING")

    async def Watch(self, request: Any, context: Context) -> AsyncIterator[Any]:
        known = request.service in ("", SERVICE_NAME)
        if not self.draining.is_set():
            yield health_pb2.HealthCheckResponse(status="SERVING" if known else "SERVICE_UNKNOWN")
        await self.draining.wait()
        yield health_pb2.HealthCheckResponse(status="NOT_SERVING")
