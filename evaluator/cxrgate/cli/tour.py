"""What `cxrgate demo` does and says. Every metric comes from the same code as a user's own runs."""

import contextlib
import filecmp
import json
import logging
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console

from cxrgate import demo
from cxrgate.api import starting
from cxrgate.audit.auditing import audit
from cxrgate.audit.options import AuditOptions
from cxrgate.builder.build import build_benchmark
from cxrgate.cli.commands.gate import print_verdict
from cxrgate.cli.output import print_rows
from cxrgate.decide.gate import gate
from cxrgate.decide.policy import load_policy
from cxrgate.demo.phantoms import SIZE, Phantoms, write_phantoms
from cxrgate.demo.server import serving
from cxrgate.errors import InputError
from cxrgate.options import DEFAULT_DB, Model, RunOptions, build
from cxrgate.outputs import refuse_overwriting, replacing
from cxrgate.report import write_report
from cxrgate.stopping import private_folder
from cxrgate.store import Store, fetch
from cxrgate.task.registry import find_task

PATIENTS = 200
_POLICY = Path(demo.__file__).with_name("policy.yaml")

_CLASSES = """
    SELECT class, band, positives, prevalence, ap, auroc, auroc_low AS low, auroc_high AS high, coverage
    FROM class_metrics WHERE run = ? ORDER BY positives DESC"""
_SITES = """
    SELECT group_value AS site, n, value AS mean_auroc, low, high
    FROM metrics WHERE run = ? AND metric = 'mauroc' AND group_by = 'site' ORDER BY site"""
_LEVELS = """
    SELECT
        level, n, end_to_end, end_to_end_low AS low, end_to_end_high AS high, end_to_end_chance AS chance,
        end_to_end_best_constant AS best_constant, coverage
    FROM level_metrics WHERE run = ? ORDER BY position"""
_PLACES = """
    SELECT run, auroc, flagged_positives, on_lesion, cpm, cpm_low AS low, cpm_high AS high
    FROM froc_metrics WHERE run IN (SELECT unnest(?)) ORDER BY run"""


def take_tour(out: Path, db: Path) -> None:
    policy = out / _POLICY.name
    is_earlier_demo = policy.is_file() and ((out / "phantoms").is_dir() or filecmp.cmp(policy, _POLICY, shallow=False))
    if out.exists() and not is_earlier_demo and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} holds something other than an earlier demo; give --out a new folder.")
    out.mkdir(parents=True, exist_ok=True)
    report = out / "report.html"
    for place in (policy, report, out / "phantoms", out / "perception"):
        if db.resolve().is_relative_to(place.resolve()):
            raise InputError(f"The demo writes {place} itself; give --db another path.")
    refuse_overwriting(policy)
    with replacing(policy) as draft:
        shutil.copyfile(_POLICY, draft)
    print(f"Everything here is synthetic: {PATIENTS} drawn chest phantoms from two made-up sites, and toy models")
    print(
        "that measure the pixels. The figures show what cxrgate does, and say nothing about any real model.", flush=True
    )
    phantoms = write_phantoms(out / "phantoms", patients=PATIENTS, seed=0)
    with serving() as url, _quiet():
        tour = _Tour(db, url)
        classified = tour.classify(phantoms, policy)
        perceived = tour.perceive(phantoms, out / "perception")
        located = tour.locate(phantoms)
    write_report(db, [*classified, *perceived, *located], report, with_images=True, with_case_ids=True)
    where = "" if db == DEFAULT_DB else f" --db {shlex.quote(str(db))}"
    _heading("Next")
    print(f"Open the report:  {report}")
    print(f'Ask your own:     cxrgate sql "SELECT run, class, ap, auroc FROM class_metrics ORDER BY class"{where}')
    print(f"List the runs:    cxrgate runs{where}")


class _Tour:
    def __init__(self, db: Path, url: str) -> None:
        self._db, self._url = db, url

    def classify(self, phantoms: Phantoms, policy: Path) -> list[str]:
        data = {"labels": phantoms.labels, "images": phantoms.images}
        _heading("1. Long-tailed classification: is it good on rare findings, and at the other hospital?")
        baseline = self._run("classify", data, "baseline")
        self._show(_CLASSES, baseline)
        print()
        self._show(_SITES, baseline)
        _heading("2. A release gate: may the next version replace it?")
        candidate = self._run("classify", data, "baseline-v2", policy)
        print_verdict(gate(self._db, load_policy(policy), candidate, baseline))
        return [candidate, baseline]

    def perceive(self, phantoms: Phantoms, folder: Path) -> list[str]:
        _heading("3. Perception, on questions built from the masks: it sees the lesion, but can it outline it?")
        build_benchmark(phantoms.cases, folder, size=SIZE)
        runs = [self._run("chexpercept", {"folder": folder}, "baseline")]
        self._show(_LEVELS, runs[0])
        _heading("4. An audit: does the model look at the picture?")
        runs.append(self._run("chexpercept", {"folder": folder}, "blind"))
        for run in runs:
            findings = audit(self._db, run, AuditOptions(probes=["blank"], leakage=False)).findings
            blank = next(finding for finding in findings if finding.probe == "blank")
            print(f"{run}: {blank.result.upper()}\n  {blank.finding}", flush=True)
        return runs

    def locate(self, phantoms: Phantoms) -> list[str]:
        _heading("5. Localisation: it flags the right images, but for the right place?")
        data, names = {"truth": phantoms.boxes, "images": phantoms.images}, ("baseline", "mirrored")
        entry = {"endpoint": self._url, "boxes": {"format": "yxyx", "scale": 1000, "scores": True}}
        with private_folder() as folder:
            config = folder / "gateway.yaml"
            config.write_text(json.dumps({"models": dict.fromkeys(names, entry)}))
            runs = [self._run("detect", data, name, config=config) for name in names]
        self._show(_PLACES, runs)
        print("\nThe second model swaps left and right. AUROC cannot see that; on_lesion and cpm do.", flush=True)
        return runs

    def _run(
        self, task_name: str, data: dict[str, Path], model: str, policy: Path | None = None, config: Path | None = None
    ) -> str:
        task, name = find_task(task_name), f"demo-{task_name}-{model}"
        assert task.run is not None
        options = RunOptions(db=self._db, name=name, fresh=True, tags={"data": "synthetic"}, policy=policy)
        called = Model(model, config=config) if config else Model(model, endpoint=self._url)
        return starting.run(task, build(task.run.options, data), called, options).name

    def _show(self, query: str, run: str | list[str]) -> None:
        with Store(self._db).reading() as connection:
            print_rows(fetch(connection, query, [run]))


def _heading(text: str) -> None:
    Console(highlight=False).out(f"\n{text}\n", style="bold")


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Each step takes a second or two, and its progress lines would bury the results."""
    logger = logging.getLogger("cxrgate")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)
