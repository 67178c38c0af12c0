"""What is stored of a run's audits. Stopping an audit, or doing a lesser one, never improves it."""

import dataclasses
from collections.abc import Sequence

from cxrgate.audit.findings import Finding
from cxrgate.audit.leakage import CHECKS
from cxrgate.audit.probes import probes_of
from cxrgate.runs.ledger import now
from cxrgate.store import Row, Store, fetch
from cxrgate.task.registry import find_task

_CHECKS = "SELECT probe, result, leaks, partial AS grown FROM audit_checks WHERE run = ?"


class AuditRecord:
    def __init__(self, store: Store, run: Row) -> None:
        self._store, self._run = store, run
        self._task = find_task(run["task"])
        with store.reading() as connection:
            self._earlier = {row["probe"]: row for row in fetch(connection, _CHECKS, [run["run"]])}

    def is_new(self, check: str) -> bool:
        return check not in self._earlier

    def run_has_grown(self, check: str) -> bool:
        """Whether the check was last done on fewer of the run's cases than are completed now."""
        return bool(self._earlier.get(check, {}).get("grown"))

    def begin(self, checks: Sequence[str]) -> None:
        """Stores the checks as unfinished, which they stay however the audit is stopped. A flag stays a flag."""
        findings = []
        for check in checks:
            if not self._was_flagged(check):
                sentence = f"The {check} check is unfinished; the same audit command resumes it."
                row = self._row(Finding(check, "inconclusive", sentence, 0, [] if check in CHECKS else None))
                # The audit that resumes this one must still learn that the run has grown.
                findings.append(row | {"run_completed": 0} if self.run_has_grown(check) else row)
        unmeasured = [
            {"probe": check, "metric": metric, "probe_run": "", "n": 0, "patients": 0}
            for check in checks
            if check not in CHECKS
            for metric in (*self._task.audited_metrics, "agreement")
        ]
        if checks:
            self._store.write(self._run["run"], {"stored_audit_findings": findings, "stored_audit_metrics": unmeasured})

    def finish(self, finding: Finding, metrics: Sequence[Row] = ()) -> None:
        if finding.leaks is not None and self._was_flagged(finding.probe):
            finding = _with_earlier_leaks(finding, self._earlier[finding.probe])
        rows = {"stored_audit_findings": [self._row(finding)], "stored_audit_metrics": metrics}
        self._store.write(self._run["run"], rows)

    def findings(self) -> list[Finding]:
        """Of this audit and earlier ones, as a policy sees them."""
        query = "SELECT probe, result, finding, n FROM audit_findings WHERE run = ? ORDER BY position, probe"
        with self._store.reading() as connection:
            return [Finding(**row) for row in fetch(connection, query, [self._run["run"]])]

    def _was_flagged(self, check: str) -> bool:
        return self._earlier.get(check, {}).get("result") == "flagged"

    def _row(self, finding: Finding) -> Row:
        position = (*probes_of(self._task), *CHECKS).index(finding.probe)
        stamp = {"position": position, "audited_at": now(), "run_completed": self._run["completed"]}
        return dataclasses.asdict(finding) | stamp


def _with_earlier_leaks(finding: Finding, earlier: Row) -> Finding:
    """A leak is a fact about the run's cases, which screening them against other training data does not undo."""
    leaks = {leak["case_id"]: leak for leak in (*earlier["leaks"], *(finding.leaks or ()))}
    more = len(leaks) - len(finding.leaks or ())
    if not more:
        return finding
    sentence = f"{finding.finding.removesuffix('.')}, but an earlier screen found {more:,} that this one did not."
    return Finding(finding.probe, "flagged", sentence, finding.n, list(leaks.values()))
