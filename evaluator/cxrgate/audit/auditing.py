"""An audit from end to end: the leakage screen, the probes, and the file of cases to exclude."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cxrgate.audit.findings import Finding, judge
from cxrgate.audit.leakage import REASONS, screen
from cxrgate.audit.measuring import measure
from cxrgate.audit.options import AuditOptions
from cxrgate.audit.probes import Reruns, choose_probes
from cxrgate.audit.record import AuditRecord
from cxrgate.audit.training import read_training
from cxrgate.errors import InputError
from cxrgate.options import Model
from cxrgate.outputs import replacing
from cxrgate.runs.planning import read_exclusions
from cxrgate.store import Row, Store, fetch, find_run
from cxrgate.tables.write import write_csv
from cxrgate.task.registry import find_task

log = logging.getLogger(__name__)

# Few and far apart, since each look at a probe's interval is another chance of a false `clear`.
SAMPLE_SIZES = (100, 400, 1600)


@dataclass(frozen=True)
class Audit:
    findings: list[Finding]
    failed: int
    """Cases of the reruns that the same command would try again."""


def audit(db: Path, run: str, options: AuditOptions, model: Model | None = None) -> Audit:
    """Each check is stored as unfinished before any starts, and its finding as soon as it is made.

    `model` is another way to the run's model, where its own no longer works.
    """
    store = Store(db)
    if options.train and not options.leakage:
        raise InputError("--train needs the leakage screen; leave out --no-leakage.")
    training = read_training(options.train) if options.train else None
    with store.reading() as connection:
        row = find_run(connection, run)
        run = row["run"]
        probes = choose_probes(find_task(row["task"]), options.probes)
        leakage = screen(connection, row) if options.leakage else None
    if row["parent"]:
        raise InputError(f"Run {run} was made from run {row['parent']}; audit that one.")
    if probes and row["origin"] != "endpoint":
        log.warning("Run %s was imported, so it has no model to probe; only the leakage screen runs.", run)
        probes = []
    reruns = Reruns(db, row, model, options.seed, options.concurrency) if probes else None
    probes = [probe for probe in probes if reruns and reruns.applies(probe)]
    checks = [*probes, *(leakage.checks(training) if leakage else ())]
    if not checks:
        raise InputError(f"There is nothing to audit in run {run}: no probe applies, and it has no images or patients.")

    record = AuditRecord(store, row)
    record.begin([check for check in checks if record.is_new(check)])
    if reruns:
        reruns.connect(options.sample or SAMPLE_SIZES[0])
    # Only now, so that an audit of a model or files that are gone does not cost the run its earlier findings.
    record.begin([check for check in checks if not record.is_new(check)])
    for finding in leakage.findings(training) if leakage else ():
        record.finish(finding)
    failed = _probe(store, row, reruns, probes, options.sample, record) if reruns else 0

    findings = record.findings()
    if others := [each.probe for each in findings if each.probe not in checks and each.result != "clear"]:
        log.warning("These checks of an earlier audit still stand, and are not clear: %s.", ", ".join(others))
    return Audit([each for each in findings if each.probe in checks], failed)


def _probe(
    store: Store, run: Row, reruns: Reruns, probes: Sequence[str], sample: int | None, record: AuditRecord
) -> int:
    """Runs each probe on larger samples until it is settled. Gives the number of cases that failed."""
    available = len(reruns.order)
    sizes = sorted({min(size, available) for size in ([sample] if sample else SAMPLE_SIZES)})
    first, most = (
        f"{sum(case.calls for case in reruns.order[:size]) * len(probes):,}" for size in (sizes[0], sizes[-1])
    )
    log.info("Probing %d cases in %d ways: about %s calls.", sizes[0], len(probes), first)
    if len(sizes) > 1:
        log.info("An unsettled probe goes on, up to a cap of %s cases: at most %s calls.", f"{sizes[-1]:,}", most)
    if sizes[-1] == available:
        limit = f"the run has no more than these {available:,} completed cases"
    elif sample:
        limit = "a larger --sample may settle it"
    else:
        limit = f"the sample reached its cap of {sizes[-1]:,} cases, which --sample can exceed"
    conditions = {probe.name: probe.condition for probe in find_task(run["task"]).auditing.probes}
    failed, repeat = 0, None
    for probe in probes:
        for size in sizes:
            if size > sizes[0]:
                log.info("%s is unsettled, so its sample grows to %s cases.", probe, f"{size:,}")
            rerun = reruns.rerun(probe, size, run_has_grown=size == sizes[0] and record.run_has_grown(probe))
            with store.reading() as connection:
                metrics, seen, agreed = measure(connection, run, probe, rerun, repeat)
            finding = judge(seen, limit, conditions.get(probe))
            if finding.result != "inconclusive" or not seen.more_cases_can_help:
                break
        repeat = agreed if probe == "repeat" else repeat
        failed += rerun.failed + rerun.unjudged
        record.finish(finding, metrics)
    return failed


def write_exclusions(db: Path, run: str, path: Path) -> int:
    """Writes what the screens have found, and the run's own exclusions, for --exclude. Gives the number found."""
    with Store(db).reading() as connection:
        leaks = fetch(connection, "FROM audit_leaks WHERE run = ? ORDER BY case_id, probe", [run])
        earlier = fetch(connection, "SELECT case_id, reason FROM exclusions WHERE run = ? ORDER BY case_id", [run])
    found: Mapping[str, str] = {
        leak["case_id"]: f"{REASONS[leak['probe']]} {leak['other']}" for leak in leaks if leak["probe"] in REASONS
    }
    if found:
        # The user may have added to the file since the last audit.
        kept = read_exclusions(path if path.exists() else None)
        reasons = {**found, **{row["case_id"]: row["reason"] for row in earlier}, **kept}
        with replacing(path.resolve()) as draft, draft.open("w", newline="", encoding="utf-8") as file:
            write_csv(file, ["case_id", "reason"], reasons.items())
    return len(found)
