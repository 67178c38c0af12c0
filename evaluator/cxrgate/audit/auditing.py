"""An audit from end to end: the leakage screen, the probes, and the file of cases to exclude."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cxrgate.audit.findings import Finding, judge
from cxrgate.audit.leakage import CHECKS, REASONS, screen
from cxrgate.audit.measuring import measure
from cxrgate.audit.probes import PROBES, Reruns, choose_probes
from cxrgate.audit.training import read_training
from cxrgate.errors import InputError
from cxrgate.ledger import now
from cxrgate.options import Model, RunOptions
from cxrgate.planning import read_exclusions
from cxrgate.store import Row, Store, fetch, find_run
from cxrgate.tables.write import write_csv

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class AuditOptions:
    probes: Sequence[str] | None = None
    """None for all."""
    sample: int = 100
    seed: int = 0
    leakage: bool = True
    train: Sequence[Path] = ()
    model: Model | None = None
    """Another way to the same model, where the run's own no longer works."""
    concurrency: int = RunOptions.concurrency


@dataclass(frozen=True)
class Audit:
    findings: list[Finding]
    failed: int
    """Cases of the reruns that the same command would try again."""


def audit(db: Path, run: str, options: AuditOptions) -> Audit:
    """Each finding is stored as soon as it is made."""
    store, probes = Store(db), choose_probes(options.probes)
    if options.sample < 1 or (options.train and not options.leakage):
        raise InputError("--sample must be at least 1, and --train needs the leakage screen.")
    training = read_training(options.train) if options.train else None
    with store.reading() as connection:
        row = find_run(connection, run)
        leakage = screen(connection, row) if options.leakage else None
    if row["parent"]:
        raise InputError(f"Run {run} was made from run {row['parent']}; audit that one.")
    if probes and row["origin"] != "endpoint":
        log.warning("Run %s was imported, so it has no model to probe; only the leakage screen runs.", run)
        probes = []
    reruns = Reruns(db, row, options.model, options.sample, options.seed, options.concurrency) if probes else None
    findings = list(leakage.findings(training)) if leakage else []
    if findings:
        store.write(run, {"stored_audit_findings": [_row(finding) for finding in findings]})
    failed, repeat = 0, None
    if reruns:
        calls = sum(case.calls for case in reruns.cases)
        log.info(
            "Probing %d cases in up to %d ways: at most %s calls.",
            len(reruns.cases),
            len(probes),
            f"{calls * len(probes):,}",
        )
        for probe in probes:
            if rerun := reruns.rerun(probe):
                with store.reading() as connection:
                    metrics, seen, agreed = measure(connection, row, probe, rerun, repeat)
                repeat = agreed if probe == "repeat" else repeat
                failed += rerun.failed
                findings.append(judge(seen))
                store.write(run, {"stored_audit_metrics": metrics, "stored_audit_findings": [_row(findings[-1])]})
    if not findings:
        raise InputError(f"There is nothing to audit in run {run}: no probe applies, and it has no images or patients.")
    return Audit(sorted(findings, key=_position), failed)


def _position(finding: Finding) -> int:
    return (*PROBES, *CHECKS).index(finding.probe)


def _row(finding: Finding) -> Row:
    return dataclasses.asdict(finding) | {"position": _position(finding), "audited_at": now()}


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
        with path.open("w", newline="", encoding="utf-8") as file:
            write_csv(file, ["case_id", "reason"], reasons.items())
    return len(found)
