"""All that a backend in another package needs."""

from cxrgate_common.errors import ImageError
from cxrgate_common.v1 import gateway_pb2 as messages
from cxrgate_gateway.backends.base import Backend, Turn
from cxrgate_gateway.backends.config import ModelConfig
from cxrgate_gateway.errors import BackendError, ConfigError

__all__ = ["Backend", "BackendError", "ConfigError", "ImageError", "ModelConfig", "Turn", "messages"]
