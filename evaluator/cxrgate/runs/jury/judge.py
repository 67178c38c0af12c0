"""One judge: where it is, and one call to it."""

import contextlib
import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from cxrgate.client import Client
from cxrgate.runs.ledger import now
from cxrgate.runs.runner import MOST_FAILURES_IN_A_ROW
from cxrgate.store import Row
from cxrgate.task.judged.judging import Judgement, Judging, Request, UnreadableError
from cxrgate.task.session import FAILURES_OF_ONE_CALL, RunStoppedError, call_columns, outcome_name
from cxrgate_common.v1 import gateway_pb2 as pb


@dataclass
class Judge:
    name: str
    client: Client
    settings: dict[str, str]
    """The gateway's, less the address."""
    address: str
    """Blank where the provider's own is used."""
    judging: Judging
    version: str = ""
    _failures_in_a_row: int = 0

    @property
    def model(self) -> str:
        return self.settings.get("model", self.name)

    @property
    def is_local(self) -> bool:
        return is_loopback(self.address)

    async def ask(self, request: Request) -> tuple[Row, Judgement | None]:
        """The columns that store the call, and the judgement if it could be read."""
        message = self.judging.message(request)
        generation = pb.Generation(temperature=0, max_tokens=self.judging.max_tokens)
        call = pb.ChatRequest(model=self.name, generation=generation)
        call.messages.add(role=pb.ROLE_USER, text=message)
        async with contextlib.aclosing(self.client.chat()) as stream:
            response = await stream.turn(call, _no_images)
        row: Row = {"prompt": message, "judged_at": now(), **call_columns(response.call)}
        if response.HasField("failure"):
            self._count(response.failure)
            return row | {"outcome": "failed", "problem": response.failure.message}, None
        self._failures_in_a_row = 0
        self._see_version(response.call.model_version)
        row |= {"reply": response.text, "reasoning": response.reasoning or None}
        try:
            if (finish := outcome_name(response.outcome)) != "answered":
                raise UnreadableError(f"the reply is {finish}")
            judgement = self.judging.read(request, response.text)
        except UnreadableError as error:
            return row | {"outcome": "unreadable", "problem": str(error)}, None
        return row | {"outcome": "read"}, judgement

    def _count(self, failure: pb.Failure) -> None:
        # A request that is too long is rejected every time, and must not hold up the others on a rerun.
        self._failures_in_a_row += failure.kind != pb.FAILURE_KIND_REJECTED
        if failure.kind not in FAILURES_OF_ONE_CALL or self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
            raise RunStoppedError(f"The judge {self.name} cannot be called: {failure.message}")

    def _see_version(self, version: str) -> None:
        self.version = self.version or version
        if version and version != self.version:
            raise RunStoppedError(
                f"The version of the judge {self.name} changed from {self.version} to {version}, and one run cannot "
                "mix the two; bring the first back, or use --fresh."
            )


def is_loopback(address: str) -> bool:
    host = urlsplit(address if "://" in address else f"//{address}").hostname or ""
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


async def _no_images(start: int) -> list[bytes]:
    return []
