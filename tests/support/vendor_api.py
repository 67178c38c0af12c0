"""A vendor's API on a real socket, which answers from a function."""

import inspect
import json
from dataclasses import dataclass
from email import message_from_bytes, policy

from aiohttp import web

from support.endpoint import CutConnection, ScriptedEndpoint


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    body: bytes

    def json(self):
        return json.loads(self.body)

    def parts(self):
        """Each part of a form, as (field, file name, content type, content)."""
        form = message_from_bytes(
            f"content-type: {self.headers['content-type']}\r\n\r\n".encode() + self.body, policy=policy.HTTP
        )
        return [
            (
                part.get_param("name", header="content-disposition"),
                part.get_filename(),
                part.get_content_type(),
                part.get_payload(decode=True),
            )
            for part in form.iter_parts()
        ]


class VendorApi(ScriptedEndpoint):
    """`reply(received)` returns what to send as JSON, or an aiohttp Response. A GET of /predict is a 405."""

    @property
    def url(self):
        return f"{self.origin}/predict"

    @property
    def posts(self):
        return [each for each in self.requests if each.method == "POST"]

    def _routes(self):
        return [web.route("*", "/{path:.*}", self._complete)]

    async def _complete(self, request):
        if (request.method, request.path) == ("GET", "/predict"):
            return web.Response(status=405)
        self.requests.append(Received(request.method, request.raw_path, request.headers, await request.read()))
        try:
            answer = self.reply(self.requests[-1])
            answer = await answer if inspect.isawaitable(answer) else answer
        except CutConnection:
            request.transport.abort()
            return web.Response()
        return answer if isinstance(answer, web.StreamResponse) else web.json_response(answer)
