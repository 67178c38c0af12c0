"""Short ways to put a gateway in front of a test server and ask it something."""

import io
from contextlib import asynccontextmanager

import numpy as np
from PIL import Image

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.config import GatewayConfig
from cxrgate_gateway.gateway import Gateway

QUESTION = "Is there a pleural effusion on this radiograph?"


def noise_png(side=16, seed=0, **save):
    file = io.BytesIO()
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (side, side), np.uint8)).save(file, "PNG", **save)
    return file.getvalue()


def config_for(url, top=None, **model):
    """A gateway with the one model `m`."""
    models = {"m": {"endpoint": url, **model}}
    return GatewayConfig.model_validate({"listen": "127.0.0.1:0", "models": models, **(top or {})})


@asynccontextmanager
async def gateway_for(url, top=None, **model):
    gateway = Gateway(config_for(url, top, **model))
    try:
        yield gateway
    finally:
        await gateway.aclose()


def chat_request(text=QUESTION, images=(), model="m", **generation):
    return pb.ChatRequest(
        model=model,
        new_images=[pb.Image(data=data) for data in images],
        messages=[pb.Message(role=pb.ROLE_USER, text=text, images=range(len(images)))],
        generation=pb.Generation(**generation),
    )


async def ask(gateway, *args, **options):
    return await gateway.conversation().turn(chat_request(*args, **options))


async def describe(gateway):
    return (await gateway.describe_model(pb.DescribeModelRequest(model="m"))).model


async def classify(gateway, *labels, image=None, **generation):
    request = pb.ClassifyRequest(
        model="m",
        image=pb.Image(data=image or noise_png()),
        findings=[pb.Finding(label=label) for label in labels],
        generation=pb.Generation(**generation),
    )
    return await gateway.classify(request)
