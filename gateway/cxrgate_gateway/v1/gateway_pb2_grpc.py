"""The protocol's client and server classes."""

from cxrgate_common.v1.gateway_pb2_grpc import *  # noqa: F403
