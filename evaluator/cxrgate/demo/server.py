"""An OpenAI-compatible endpoint for the demo's models, on the loopback interface."""

import asyncio
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import orjson
import pybase64
from aiohttp import web

from cxrgate.demo.models import MODELS, Conversation, Reply


@contextmanager
def serving() -> Iterator[str]:
    """Yields the URL to give as `--endpoint`."""
    app = web.Application(client_max_size=64 << 20)
    app.add_routes([web.get("/v1/models", _list_models), web.post("/v1/chat/completions", _complete)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="demo-models", daemon=True)
    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
        asyncio.run_coroutine_threadsafe(web.TCPSite(runner, "127.0.0.1", 0).start(), loop).result()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _list_models(request: web.Request) -> web.Response:
    return web.json_response({"object": "list", "data": [{"id": name, "object": "model"} for name in MODELS]})


async def _complete(request: web.Request) -> web.Response:
    try:
        body = orjson.loads(await request.read())
        if body["model"] not in MODELS:
            return _refusal(404, "model_not_found", f"The model {body['model']} does not exist.")
        chat = _conversation(body["messages"])
    except (ValueError, LookupError, TypeError):
        return _refusal(400, "invalid_request", "Send a model and messages, with any images as data URLs.")
    try:
        reply = MODELS[body["model"]](chat)
    except OSError:
        return _refusal(400, "invalid_image", "An image could not be decoded.")
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": reply.text},
        "finish_reason": "stop",
        "logprobs": _logprobs(reply) if body.get("logprobs") else None,
    }
    return web.json_response({"object": "chat.completion", "model": body["model"], "choices": [choice]})


def _conversation(messages: list[dict[str, Any]]) -> Conversation:
    texts, images = [], []
    for content in (message["content"] for message in messages if message["role"] == "user"):
        parts: list[dict[str, Any]] = [{"text": content}] if isinstance(content, str) else content
        texts.append("\n".join(part["text"] for part in parts if "text" in part))
        images += [pybase64.b64decode(part["image_url"]["url"].split(",")[1]) for part in parts if "image_url" in part]
    if not texts:
        raise ValueError("no user turn")
    return Conversation(texts, images)


def _logprobs(reply: Reply) -> dict[str, Any] | None:
    if reply.yes is None:
        return None
    likely = sorted([(reply.yes, "Yes"), (1 - reply.yes, "No")], reverse=True)
    top = [{"token": word, "logprob": math.log(max(probability, 1e-30))} for probability, word in likely]
    return {"content": [top[0] | {"top_logprobs": top}]}


def _refusal(status: int, code: str, message: str) -> web.Response:
    return web.json_response({"error": {"code": code, "message": message}}, status=status)
