"""Scripted models that pods can reach, and an evaluation of them."""

import asyncio
from contextlib import contextmanager
from threading import Event

from cluster.releases import for_pods
from support.bundles import asked
from support.endpoint import ScriptedEndpoint

POLICY = "require: [{metric: detection_sensitivity, at_least: 0.6}]"
GATED = {"model": "m", "args": ["chexpercept", "/data"], "policy": POLICY}


@contextmanager
def model(reply):
    """It answers a case's last question only while `endpoint.open` is set."""

    async def held(body):
        while asked(body).endswith("/comparison") and not endpoint.open.is_set():
            await asyncio.sleep(0.1)
        return reply(body)

    with ScriptedEndpoint(held) as endpoint, for_pods(endpoint.port) as url:
        endpoint.open, endpoint.config = Event(), {"endpoint": f"{url}/v1", "model": "scripted"}
        endpoint.open.set()
        yield endpoint


def calls(endpoint, question):
    return sum(asked(body).endswith(question) for body in endpoint.requests)
