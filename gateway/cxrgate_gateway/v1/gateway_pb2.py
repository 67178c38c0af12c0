"""The protocol's messages."""

from cxrgate_common.v1.gateway_pb2 import *  # noqa: F403
