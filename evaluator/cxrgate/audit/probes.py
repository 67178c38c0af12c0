"""Reruns a sample of a run's cases with one thing changed. Each rerun is a run of its own, so it resumes."""

import dataclasses
import functools
import itertools
import random
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import orjson
from PIL import Image

from cxrgate import client
from cxrgate.audit.perturb import PERTURBATIONS
from cxrgate.client import background, connected
from cxrgate.errors import InputError
from cxrgate.options import Model, RunOptions
from cxrgate.runs.ledger import stored_run_row
from cxrgate.runs.planning import data_sha256, labels_of, sample, stable_hash
from cxrgate.runs.running import AuditRerun, RunResult, run_benchmark
from cxrgate.sources.changes import are_unchanged
from cxrgate.sources.reading import UnreadableError, read_image
from cxrgate.store import Row, Store, fetch
from cxrgate.task.benchmark import Case, CaseFailedError
from cxrgate.task.definition import Task, resolved
from cxrgate.task.opening import reopen
from cxrgate.task.registry import find_task
from cxrgate.task.session import ImageSwap
from cxrgate_common.imaging import encode_png, render

PROBES = ("repeat", "blank", "other_patient", "reordered", *(name for name in PERTURBATIONS if name != "blank"))
_WITHOUT_STRUCTURE = """
    SELECT case_id FROM case_labels
    WHERE run = $run AND case_id IN (SELECT case_id FROM case_values WHERE run = $run AND must_hold_on_positives)
    GROUP BY case_id HAVING max(label) = 0"""
# Store format 1 has a rerun for each sample. The largest takes in the cases of the others.
_EARLIER = """
    SELECT run, data_sha256, (SELECT coalesce(list(case_id), []) FROM stored_cases WHERE run = rerun.run) AS cases
    FROM stored_runs AS rerun WHERE parent = ? AND probe = ? ORDER BY total_cases DESC, started_at"""


def probes_of(task: Task) -> list[str]:
    return [*PROBES, *(probe.name for probe in task.auditing.probes)]


def choose_probes(task: Task, asked: Sequence[str] | None) -> list[str]:
    """A kind, such as `noise`, stands for all its strengths. `repeat` always runs: the rest are read against it."""
    known = probes_of(task)
    if asked is None:
        return known
    for name in asked:
        if not any(name in (probe, probe.partition("_")[0]) for probe in known):
            raise InputError(f"There is no probe named {name}; choose from {', '.join(known)}, or `none`.")
    return [probe for probe in known if asked and {probe, probe.partition("_")[0]} & {*asked, "repeat"}]


class Reruns:
    """Each probe has one rerun, which only ever grows, so no later seed or sample can set its results aside."""

    def __init__(self, db: Path, run: Row, model: Model | None, seed: int, concurrency: int) -> None:
        self._store, self._run, self._seed = Store(db), run, seed
        with self._store.reading() as connection:
            (stored,) = fetch(connection, "SELECT recipe FROM stored_runs WHERE run = ?", [run["run"]])
            query = "SELECT case_id, files_sha256 FROM stored_results WHERE run = ? AND completed"
            self._hashes = dict(connection.execute(query, [run["run"]]).fetchall())
            self._empty = {row["case_id"] for row in fetch(connection, _WITHOUT_STRUCTURE, {"run": run["run"]})}
        recipe = orjson.loads(stored["recipe"])
        self._options = RunOptions(db=db, concurrency=concurrency)
        self._model = model or Model(**recipe["model"])
        if not (self._model.endpoint or self._model.config or self._model.gateway):
            raise InputError(
                f"The URL of run {run['run']} may hold a key, so it was not stored; give --endpoint and --model."
            )
        if not self._hashes:
            raise InputError(f"Run {run['run']} has no completed case to audit; finish it first.")
        self._benchmark = reopen(find_task(run["task"]), recipe["benchmark"])
        self._completed = self._completed_cases()
        self._verified: set[str] = set()
        self.order: Sequence[Case] = ()
        """The completed cases, once connected. A sample of any size is the first of them."""

    def applies(self, probe: str) -> bool:
        """Whether the probe has anything to change, which `reordered` has not in a task with no options."""
        if probe == "reordered":
            return any(self._shuffled(self._completed, self._seed))
        return probe != "other_patient" or len({_patient(case) for case in self._completed}) > 1

    def connect(self, size: int) -> None:
        """Reaches the model, and checks the files of the first `size` cases."""
        with connected(self._model) as connection:
            describing = client.describe(connection, self._model.name, self._benchmark.needs)
            self._benchmark.adapt_to(background.wait_for(describing))
        if data_sha256(self._benchmark.cases) != self._run["data_sha256"]:
            raise self._changed()
        self._completed = self._completed_cases()
        self.order = _balanced_order(self._completed, self._empty, self._seed)
        self._verify(self.order[:size])

    def rerun(self, probe: str, size: int, *, run_has_grown: bool) -> RunResult:
        """Asks what has not been asked yet of the first `size` cases, and of any that an earlier audit chose."""
        with self._store.reading() as connection:
            earlier = fetch(connection, _EARLIER, [self._run["run"], probe])
        name = earlier[0]["run"] if earlier else f"{self._run['run']}~{probe}~{self._seed}"
        # The name ends in the seed that the rerun began with, which its noise and shuffles must keep.
        seed = int(re.split(r"[~-]", name)[-1])
        chosen = {case_id for row in earlier for case_id in row["cases"]}
        if run_has_grown:
            # Cases from a part of the run must not outnumber those from the whole.
            size = max(size, len(chosen))
        eligible = self._shuffled(self.order, seed) if probe == "reordered" else self.order
        chosen |= {case.id for case in itertools.islice(eligible, size)}
        cases = [case for case in self.order if case.id in chosen]
        self._verify(cases)
        self._benchmark.cases = list(self._shuffled(cases, seed)) if probe == "reordered" else cases
        if earlier and earlier[0]["data_sha256"] != data_sha256(self._benchmark.cases):
            self._enlarge(name, self._benchmark.cases)
        options = dataclasses.replace(self._options, name=name)
        self._benchmark.probe = probe
        return run_benchmark(
            self._benchmark, self._model, options, AuditRerun(probe, self._run, self._swap(probe, seed))
        )

    def _completed_cases(self) -> list[Case]:
        return sorted((case for case in self._benchmark.cases if case.id in self._hashes), key=lambda case: case.id)

    def _shuffled(self, cases: Sequence[Case], seed: int) -> Iterator[Case]:
        for case in cases:
            if moved := self._benchmark.reordered(case, random.Random(stable_hash("reordered", seed, case.id))):
                yield moved

    def _verify(self, cases: Sequence[Case]) -> None:
        for case in cases:
            if case.id not in self._verified and not are_unchanged(
                case.images + case.truth_files, self._hashes[case.id]
            ):
                raise self._changed()
            self._verified.add(case.id)

    def _changed(self) -> InputError:
        name = self._run["run"]
        return InputError(f"The files of run {name} have changed since it ran; run it again, then audit that.")

    def _enlarge(self, name: str, cases: Sequence[Case]) -> None:
        """Makes the larger sample the rerun's own, so that it resumes and asks only the new cases."""
        with self._store.writing(name) as journal:
            with self._store.reading() as connection:
                row = stored_run_row(connection, name)
            assert row is not None
            listed = row["listed"] and row["listed"] + len(cases) - row["total_cases"]
            larger = {"data_sha256": data_sha256(cases), "total_cases": len(cases), "listed": listed}
            journal.write({"stored_runs": [row | larger | {"finished_at": None}]})

    def _swap(self, probe: str, seed: int) -> ImageSwap | None:
        if probe == "other_patient":
            return functools.partial(self._other_patients, seed)
        own = {each.name: resolved(each.perturb) for each in self._benchmark.task.auditing.probes}
        if (perturb := own.get(probe) or PERTURBATIONS.get(probe)) is None:
            return None
        # One seed a case: a conversation's images show the same radiograph, and must get the same noise.
        return lambda case, _, data: encode_png(perturb(render(data).pixels, stable_hash(probe, seed, case.id)))

    def _other_patients(self, seed: int, case: Case, path: str, data: bytes) -> bytes:
        """The other patient is drawn with no regard to the truth. The size stays, so that it gives nothing away."""
        generator = random.Random(stable_hash("other_patient", seed, case.id))
        while _patient(other := generator.choice(self._completed)) == _patient(case):
            pass
        location = other.images[min(case.images.index(path), len(other.images) - 1)]
        try:
            pixels = render(read_image(location)).pixels
        except UnreadableError as error:
            raise CaseFailedError(str(error), by_endpoint=error.store_is_down) from error
        height, width = render(data).pixels.shape[:2]
        return encode_png(np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR)))


def _patient(case: Case) -> tuple[str | None, ...]:
    return (case.patient,) if case.patient else (None, case.id)


def _balanced_order(cases: Sequence[Case], empty_masks: Collection[str], seed: int) -> Sequence[Case]:
    """Cases take turns by their rarest finding, or by an empty true mask, so that a small sample holds the rare."""

    def positives(case: Case) -> list[int]:
        return [place for place, label in enumerate(labels_of(case) or ()) if label == 1]

    counts = Counter(place for case in cases for place in positives(case))
    if counts:
        cases = [
            dataclasses.replace(case, stratum=str(min(positives(case), key=counts.__getitem__, default="none")))
            for case in cases
        ]
    if empty_masks:
        cases = [dataclasses.replace(case, stratum=f"{case.id in empty_masks}/{case.stratum}") for case in cases]
    return list(sample(cases, len(cases), seed))
