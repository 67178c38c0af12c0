"""Reruns a sample of a run's cases with one thing changed. Each rerun is a run of its own, so it resumes."""

import dataclasses
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from PIL import Image

from cxrgate import background, client
from cxrgate.audit.perturb import PERTURBATIONS
from cxrgate.benchmarks.base import Benchmark, Case, CaseFailedError
from cxrgate.benchmarks.chexpercept.benchmark import CheXpercept
from cxrgate.benchmarks.classify.benchmark import Classification
from cxrgate.benchmarks.questions.benchmark import Questions
from cxrgate.benchmarks.segment.benchmark import Segment
from cxrgate.errors import InputError
from cxrgate.files import combined_sha256, file_sha256
from cxrgate.options import Model, RunOptions
from cxrgate.planning import data_sha256, labels_of, sample, stable_hash
from cxrgate.runs import Probe, RunResult, connected, run_benchmark
from cxrgate.session import ImageSwap
from cxrgate.store import Row, Store, fetch
from cxrgate_gateway.imaging import encode_png, render

PROBES = ("repeat", "blank", "other_patient", "reordered", *(name for name in PERTURBATIONS if name != "blank"))
_BENCHMARKS: Sequence[type[Benchmark[Any]]] = (CheXpercept, Classification, Questions, Segment)


def choose_probes(asked: Sequence[str] | None) -> list[str]:
    """A kind, such as `noise`, stands for all its strengths. `repeat` always runs: the rest are read against it."""
    if asked is None:
        return list(PROBES)
    for name in asked:
        if not any(name in (probe, probe.partition("_")[0]) for probe in PROBES):
            raise InputError(f"There is no probe named {name}; choose from {', '.join(PROBES)}, or `none`.")
    return [probe for probe in PROBES if asked and {probe, probe.partition("_")[0]} & {*asked, "repeat"}]


class Reruns:
    def __init__(self, db: Path, run: Row, model: Model | None, size: int, seed: int, concurrency: int) -> None:
        with Store(db).reading() as connection:
            (stored,) = fetch(connection, "SELECT recipe FROM stored_runs WHERE run = ?", [run["run"]])
            query = "SELECT case_id, files_sha256 FROM stored_results WHERE run = ? AND completed"
            hashes = dict(connection.execute(query, [run["run"]]).fetchall())
        recipe = orjson.loads(stored["recipe"])
        self._run, self._seed = run, seed
        self._options = RunOptions(db=db, concurrency=concurrency)
        self._model = model or Model(**recipe["model"])
        if not (self._model.endpoint or self._model.config or self._model.gateway):
            raise InputError(
                f"The URL of run {run['run']} may hold a key, so it was not stored; give --endpoint and --model."
            )
        self._benchmark = next(kind for kind in _BENCHMARKS if kind.task == run["task"]).reopen(recipe["benchmark"])
        with connected(self._model) as connection:
            self._benchmark.fit(background.wait_for(client.describe(connection, self._model.name)))
        self._completed = sorted(
            (case for case in self._benchmark.cases if case.id in hashes), key=lambda case: case.id
        )
        if not self._completed:
            raise InputError(f"Run {run['run']} has no completed case to audit; finish it first.")
        self.cases = _balanced_sample(self._completed, size, seed)
        if data_sha256(self._benchmark.cases) != run["data_sha256"] or not all(
            _unchanged(case, hashes[case.id]) for case in self.cases
        ):
            raise InputError(f"The files of run {run['run']} have changed since it ran; run it again, then audit that.")

    def rerun(self, probe: str) -> RunResult | None:
        """None when the probe has nothing to change, as `reordered` in a task with no options."""
        cases: Sequence[Case] = self.cases
        if probe == "reordered":
            dice = (random.Random(stable_hash(probe, self._seed, case.id)) for case in cases)
            cases = [case for case in map(self._benchmark.reordered, cases, dice) if case is not None]
        if not cases or (probe == "other_patient" and len({_patient(case) for case in self._completed}) < 2):
            return None
        self._benchmark.cases = cases
        # The sample's hash is in the name, since more of the run's cases may be completed by the next audit.
        name = f"{self._run['run']}~{probe}~{data_sha256(self.cases)[:6]}-{self._seed}"
        options = dataclasses.replace(self._options, name=name)
        return run_benchmark(self._benchmark, self._model, options, Probe(probe, self._run, self._swap(probe)))

    def _swap(self, probe: str) -> ImageSwap | None:
        if probe == "other_patient":
            return self._other_patients
        if probe not in PERTURBATIONS:
            return None
        # One seed a case: a conversation's images show the same radiograph, and must get the same noise.
        return lambda case, _, data: encode_png(
            PERTURBATIONS[probe](render(data).pixels, stable_hash(probe, self._seed, case.id))
        )

    def _other_patients(self, case: Case, path: str, data: bytes) -> bytes:
        """The other patient is drawn with no regard to the truth. The size stays, so that it gives nothing away."""
        dice = random.Random(stable_hash("other_patient", self._seed, case.id))
        while _patient(other := dice.choice(self._completed)) == _patient(case):
            pass
        source = other.images[min(case.images.index(path), len(other.images) - 1)]
        try:
            pixels = render(Path(source).read_bytes()).pixels
        except OSError as error:
            raise CaseFailedError(f"{source}: {error.strerror}.") from error
        height, width = render(data).pixels.shape[:2]
        return encode_png(np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR)))


def _patient(case: Case) -> tuple[str | None, ...]:
    return (case.patient,) if case.patient else (None, case.id)


def _unchanged(case: Case, sha256: str) -> bool:
    try:
        return combined_sha256(map(file_sha256, case.images + case.truth_files)) == sha256
    except OSError:
        return False


def _balanced_sample(cases: Sequence[Case], size: int, seed: int) -> Sequence[Case]:
    """In classification a case goes by its rarest finding, or a small sample would hold none of the rare ones."""

    def positives(case: Case) -> list[int]:
        return [place for place, label in enumerate(labels_of(case) or ()) if label == 1]

    counts = Counter(place for case in cases for place in positives(case))
    if counts:
        cases = [
            dataclasses.replace(case, stratum=str(min(positives(case), key=counts.__getitem__, default="none")))
            for case in cases
        ]
    return sample(cases, size, seed)
