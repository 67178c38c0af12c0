"""What the rows share: scratch files, servers, the peers' environments, and CheXpercept runs."""

import itertools
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from benchmarks.figures import require
from benchmarks.processes import CXRGATE, HOST, Cost, Server, run, serving
from cxrgate.tasks.chexpercept.protocol import PerceptionCase
from cxrgate.tasks.chexpercept.reader import read_cases

ROOT = Path(__file__).resolve().parent.parent
MODELS = ROOT / "benchmarks" / "models"
PEERS = ROOT / "benchmarks" / "peers"
IN_FLIGHT = 32
MODEL = "m"

_PEER_PACKAGES = {
    "inspect": ("inspect-ai==0.3.298", "openai"),
    "litellm": ("litellm[proxy]==1.108.22",),
    # The release that goes with our Triton. The later package of its own needs a newer glibc than Debian 12's.
    "perf_analyzer": ("tritonclient==2.51.0",),
}


@dataclass(frozen=True)
class Bundle:
    """A made-up benchmark in the CheXpercept layout."""

    folder: Path
    cases: Sequence[PerceptionCase]
    replies: dict[str, str]
    """What the scripted endpoint answers to each question that is asked, by CASE/STEP."""

    @classmethod
    def read(cls, folder: Path) -> "Bundle":
        cases, script = read_cases(folder, need_images=True), json.loads((folder / "replies.json").read_text())
        steps = (f"{case.id}/{question.step}" for case in cases for question in case.questions)
        return cls(folder, cases, {step: script[step] for step in steps})


class Workbench:
    def __init__(self, shared: Path, scratch: Path) -> None:
        self.shared = shared
        self.radiographs = shared / "data" / "nih" / "images"
        self._scratch = scratch
        self._serials = itertools.count()

    def new_path(self, name: str) -> Path:
        return self._scratch / f"{next(self._serials)}-{name}"

    def peer(self, name: str) -> Path:
        """The peer's command, from an environment of its own."""
        folder, packages = ROOT / ".tools" / f"bench-{name}", _PEER_PACKAGES[name]
        stamp, uv = folder / "installed", Path(sys.executable).with_name("uv")
        if not stamp.exists() or stamp.read_text() != " ".join(packages):
            require(uv.exists(), f"{uv} is missing; `make bench` installs it.")
            print(f"Installing {packages[0]} in {folder} ...", file=sys.stderr)
            for step in (
                ["venv", "--allow-existing", "--python", sys.executable, str(folder)],
                ["pip", "install", "--compile-bytecode", "--python", str(folder / "bin" / "python"), *packages],
            ):
                require(not subprocess.run([uv, "--quiet", *step]).returncode, f"{name} could not be installed.")
            stamp.write_text(" ".join(packages))
        return folder / "bin" / name

    def bundle(self, per_cell: int, *, photos: bool) -> Bundle:
        """21 cases and 104 questions for each `per_cell`."""
        folder = self._scratch / f"bundle-{per_cell}-{photos}"
        if not folder.exists():
            require(
                shutil.disk_usage(self._scratch).free > photos * per_cell * 50e6,
                f"the images need {per_cell * 50} MB in {self._scratch}; set TMPDIR to a larger disk.",
            )
            tool = self.shared / "tools" / "make_perception_bundle.py"
            run(sys.executable, tool, folder, "--per-cell", per_cell, *(["--photos", self.radiographs] * photos))
        return Bundle.read(folder)

    def endpoint(self, bundle: Bundle, *flags: object) -> AbstractContextManager[Server]:
        tool = self.shared / "tools" / "scripted_endpoint.py"
        command = (sys.executable, tool, bundle.folder / "replies.json", "--port", "{port}", *flags)
        return serving(*command, log=self.new_path("endpoint.log"))

    def config(self, endpoint: str, model: str = MODEL, **keys: object) -> Path:
        path = self.new_path("gateway.yaml")
        path.write_text(json.dumps({"models": {model: {"endpoint": endpoint, **keys}}}))
        return path

    def gateway(self, endpoint: str, model: str = MODEL, **keys: object) -> AbstractContextManager[Server]:
        command = (*CXRGATE, "serve", "--config", self.config(endpoint, model, **keys), "--listen", f"{HOST}:{{port}}")
        return serving(*command, log=self.new_path("gateway.log"))

    def triton(self, model: Path) -> AbstractContextManager[Server]:
        only = ("--repository", model.parent, "--model-control-mode=explicit", f"--load-model={model.name}")
        flags = ("--port", "{port}", *only, "--exit-timeout-secs=3")
        script = ROOT / "scripts" / "real_servers.py"
        return serving(sys.executable, script, "triton", *flags, log=self.new_path("triton.log"))

    def converse(self, bundle: Bundle, *flags: object, in_flight: int = IN_FLIGHT, db: Path | None = None) -> Cost:
        """A whole `cxrgate run chexpercept` into a new database, checked for the script's every reply."""
        db = db or self.new_path("results.duckdb")
        cost = run(
            *CXRGATE, "run", "chexpercept", bundle.folder, "--model", MODEL, "--concurrency", in_flight, "--db", db,
            *flags,
        )  # fmt: skip
        stored = query(db, "SELECT case_id || '/' || step, reply FROM responses WHERE attempts = 1")
        require(_answers(dict(stored)) == _answers(bundle.replies), "the stored replies are not the script's.")
        return cost


def _answers(replies: dict[str, str]) -> dict[str, str]:
    """The LiteLLM proxy moves reasoning out of a reply."""
    return {step: reply.rpartition("</think>")[2] for step, reply in replies.items()}


def query(db: Path, sql: str, *parameters: object) -> list[Any]:
    with duckdb.connect(db, read_only=True) as connection:
        return connection.execute(sql, parameters).fetchall()


def query_seconds(db: Path, view: str, run_name: str) -> float:
    with duckdb.connect(db, read_only=True) as connection:
        started = time.monotonic()
        require(connection.execute(f"FROM {view} WHERE run = ?", [run_name]).fetchall(), f"{view} has no rows.")
        return time.monotonic() - started
