"""What the checks of every kind of model share: the way to the model, test pictures, and the list of results."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, TypeVar

from cxrgate.client import Client
from cxrgate.demo.phantoms import write_phantoms
from cxrgate_common.imaging import encode_png, render
from cxrgate_common.v1 import gateway_pb2 as pb

PICTURES = 7
PREPROCESSING_FIX = (
    "Set `preprocess` (size, fit, interpolation, input_range, mean, std, channel_order) and the backend's "
    "`activation`, such as `triton.activation`, in a config."
)
RANDOMNESS_FIX = "Switch off dropout and test-time augmentation."


class _Answer(Protocol):
    @property
    def call(self) -> pb.Call: ...

    @property
    def failure(self) -> pb.Failure: ...

    def HasField(self, field_name: Literal["failure"], /) -> bool: ...


Response = TypeVar("Response", bound=_Answer)


@dataclass(frozen=True)
class CheckResult:
    """The result of one check.

    `pass` is only for what was seen to hold. `warn` is something that cxrgate copes with, or could not see, and `fail`
    would spoil or stop a run.
    """

    check: str
    result: Literal["pass", "warn", "fail"]
    detail: str
    fix: str | None = None


class NoAnswerError(Exception):
    def __init__(self, failure: pb.Failure) -> None:
        super().__init__(failure.message)
        self.kind = failure.kind


class Checker:
    def __init__(self, client: Client, name: str, model: pb.Model, generation: pb.Generation) -> None:
        self.client, self.name, self.model, self.generation = client, name, model, generation
        self.pictures = _pictures()
        # The user's own, for a product that turns synthetic pictures away.
        self.own_images: list[pb.Image] = []
        self.results: list[CheckResult] = []

    def answer(self, response: Response) -> Response:
        """Raises `NoAnswerError` for a failure. The first answer shows that the model is there and takes the key."""
        if response.HasField("failure"):
            raise NoAnswerError(response.failure)
        if not self.results:
            call = response.call
            version = f", as version {call.model_version}" if call.model_version else ""
            self.results.append(CheckResult("reachable", "pass", f"answered in {call.latency_ms:.0f} ms{version}"))
            self.results.append(CheckResult("authorised", "pass", "the call was accepted"))
        return response

    def note(self, check: str, good: bool, detail: str, fix: str, otherwise: Literal["warn", "fail"] = "fail") -> None:
        self.results.append(CheckResult(check, "pass", detail) if good else CheckResult(check, otherwise, detail, fix))

    def warn(self, check: str, detail: str, fix: str) -> None:
        self.results.append(CheckResult(check, "warn", detail, fix))

    def note_failure(self, error: NoAnswerError) -> None:
        check, fix = {
            pb.FAILURE_KIND_UNREACHABLE: ("reachable", "Start the server, or correct the address."),
            pb.FAILURE_KIND_UNAUTHORIZED: ("authorised", "Put a valid key in CXRGATE_API_KEY, or name it in a config."),
            pb.FAILURE_KIND_QUOTA_SPENT: ("authorised", "Raise the account's quota."),
            pb.FAILURE_KIND_MISCONFIGURED: ("configured", "Correct --model or the config as the message says."),
        }.get(error.kind, ("answers", "Check that the model takes images; the server's log says more."))
        self.results.append(CheckResult(check, "fail", str(error), fix))


def _pictures() -> list[pb.Image]:
    """Synthetic chests of one size, so that a check sends no patient's image. The second is a negative."""
    with tempfile.TemporaryDirectory() as folder:
        made = write_phantoms(Path(folder), patients=PICTURES, seed=0, cases=0)
        files = [path.read_bytes() for path in sorted(made.images.iterdir())]
    files[1] = encode_png(255 - render(files[1]).pixels)
    return [pb.Image(data=data) for data in files]
