"""An OpenAI-compatible server on a real socket, which answers from a function."""

import asyncio
import inspect
import json
import math
import threading

from aiohttp import web


def completion(content, *, finish_reason="stop", model="scripted", logprobs=None, **message):
    """A whole response. `logprobs` has a {token: probability} for each position; the first token is the chosen one."""
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": content, **message},
        "finish_reason": finish_reason,
    }
    if logprobs is not None:
        choice["logprobs"] = {"content": [_position(likely) for likely in logprobs]}
    return {
        "id": "chatcmpl-scripted",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [choice],
        "usage": {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 105},
    }


def _position(likely):
    top = [{"token": token, "logprob": math.log(p) if p else -9999.0} for token, p in likely.items()]
    return {**top[0], "top_logprobs": top}


def error(status, message="scripted fault", *, code=None, headers=None):
    return web.json_response({"error": {"message": message, "code": code}}, status=status, headers=headers)


def last_text(body):
    """The text of a request's last message."""
    content = body["messages"][-1]["content"]
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


class CutConnection(Exception):
    """Raise this in `reply` to drop the connection with no response."""


class ScriptedEndpoint:
    """`reply(body)`, sync or async, returns the reply's text, a whole completion or an aiohttp Response.

    `models` is the names that GET /models lists, or a function that returns a Response. A POST to any path is
    answered; `requests`, `raw`, `headers` and `paths` record each one.
    """

    def __init__(self, reply=lambda body: "Answer: 1", *, models=("scripted",), port=0, ssl_context=None):
        self.reply = reply
        self.models = models
        self.port = port
        self.requests, self.raw, self.headers, self.paths = [], [], [], []
        self._ssl_context = ssl_context

    @property
    def origin(self):
        return f"{'https' if self._ssl_context else 'http'}://127.0.0.1:{self.port}"

    @property
    def url(self):
        return f"{self.origin}/v1"

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=512 << 20)
        app.add_routes(self._routes())
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, ssl_context=self._ssl_context, backlog=1024).start()
        self.port = self._runner.addresses[0][1]

    def _routes(self):
        return [web.get("/v1/models", self._list), web.post("/{path:.*}", self._complete)]

    async def _list(self, request):
        if callable(self.models):
            return self.models()
        return web.json_response({"object": "list", "data": [{"id": name, "object": "model"} for name in self.models]})

    async def _complete(self, request):
        raw = await request.read()
        body = json.loads(raw)
        self.raw.append(raw)
        self.requests.append(body)
        self.headers.append(request.headers)
        self.paths.append(request.raw_path)
        try:
            answer = self.reply(body)
            if inspect.isawaitable(answer):
                answer = await answer
        except CutConnection:
            request.transport.abort()
            return web.Response()
        if isinstance(answer, web.StreamResponse):
            return answer
        return web.json_response(completion(answer) if isinstance(answer, str) else answer)
