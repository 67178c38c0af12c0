"""The evaluator's way to a gateway, embedded or over gRPC."""

import contextlib
from collections.abc import Iterator

from cxrgate.client import background
from cxrgate.client.base import ChatStream, Client
from cxrgate.errors import InputError
from cxrgate.options import Model
from cxrgate_common.v1 import gateway_pb2 as pb

__all__ = ["ChatStream", "Client", "connect", "connected", "describe"]


async def connect(model: Model) -> Client:
    if sum(way is not None for way in (model.endpoint, model.config, model.gateway)) != 1:
        raise InputError(
            "Say where the model is with exactly one of --endpoint URL, --config FILE or --gateway HOST:PORT."
        )
    if not model.name:
        raise InputError("Say which model with --model NAME.")
    if model.api_key_env and not model.endpoint:
        raise InputError("--api-key-env goes with --endpoint; a gateway's config names its own keys.")
    if model.gateway is not None:
        from cxrgate.client.remote import RemoteClient

        return RemoteClient(model, model.gateway)
    from cxrgate.client.embedded import EmbeddedClient

    return EmbeddedClient(model)


@contextlib.contextmanager
def connected(model: Model) -> Iterator[Client]:
    connection = background.wait_for(connect(model))
    try:
        yield connection
    finally:
        background.wait_for(connection.aclose())


async def describe(client: Client, name: str, needs: str | None = None) -> pb.Model:
    """Raises unless the model is there. `needs` is the call that is to follow, as a benchmark names it."""
    purpose = dict(pb.Capability.items()).get(f"CAPABILITY_{needs}".upper(), pb.CAPABILITY_UNSPECIFIED)
    model = await client.describe(name, purpose)
    if model.HasField("failure"):
        raise InputError(model.failure.message)
    return model
