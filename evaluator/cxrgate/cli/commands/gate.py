import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cxrgate.cli.app import DECIDE, app
from cxrgate.cli.options import Db, Format, FormatOption, RunName
from cxrgate.cli.output import print_rows
from cxrgate.errors import InputError
from cxrgate.options import DEFAULT_DB
from cxrgate.phrasing import counted
from cxrgate.terminal import printable

if TYPE_CHECKING:
    from cxrgate.decide.verdict import GateDecision


@app.command(rich_help_panel=DECIDE)
def gate(
    policy: Annotated[Path, typer.Argument(help="The rules, as YAML.", metavar="POLICY")],
    run: RunName,
    baseline: Annotated[str | None, typer.Option(help="The run that it must not be worse than.", metavar="RUN")] = None,
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML here too.", metavar="FILE")] = None,
    case_ids: Annotated[
        bool, typer.Option("--case-ids", help="List failed, excluded and worsened cases in the JUnit file.")
    ] = False,
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.table,
) -> None:
    """Hold a run to a policy. Exits 0 when it passes, 1 when it fails and 3 when the evidence is inconclusive."""
    from cxrgate.decide.gate import case_lines, gate
    from cxrgate.decide.junit import junit_xml
    from cxrgate.decide.policy import load_policy
    from cxrgate.outputs import refuse_overwriting
    from cxrgate.store import Store
    from cxrgate.store.inputs import protect_inputs

    if case_ids and junit is None:
        raise InputError("--case-ids adds to the JUnit file; give --junit FILE too.")
    rules = load_policy(policy)
    if junit:
        refuse_overwriting(junit, [policy], "the policy")
        with Store(db).reading() as connection:
            protect_inputs(connection, db, junit)
    verdict = gate(db, rules, run, baseline)
    try:
        if junit:
            junit.parent.mkdir(parents=True, exist_ok=True)
            junit.write_text(junit_xml(verdict, case_lines(db, verdict) if case_ids else ()), encoding="utf-8")
    finally:
        if format == Format.table:
            print_verdict(verdict)
        else:
            print_rows(verdict.rows(), format)
            print(printable(_headline(verdict)), file=sys.stderr)
    raise typer.Exit(verdict.exit_status)


def print_verdict(verdict: "GateDecision") -> None:
    from cxrgate.decide.shortcomings import percent
    from cxrgate.decide.verdict import FATES
    from cxrgate.stats.methods import PUBLISHED

    coverage = "undefined" if verdict.coverage is None else percent(verdict.coverage)
    coverage += " of the predicted cases" if verdict.outside_predictions else ""
    registered = "registered before the run" if verdict.registered else "not registered before the run"
    lines = [_headline(verdict), f"Coverage {coverage}. Policy sha256 {verdict.policy.sha256[:12]}, {registered}."]
    lines += [f"Note: {note}" for note in verdict.notes]
    print(*map(printable, lines), "", sep="\n")
    columns = ("rule", "result", "description", "value", "low", "high", "method", "rests_on", "coverage")
    print_rows(verdict.rows(), columns=columns)
    if any(row["scored"] < row["listed"] for row in verdict.flow):
        names = ("class", "listed", *FATES, "patients", "positives")
        shown = [name for name in names if any(row[name] for row in verdict.flow)]
        print_rows(verdict.flow, title="What became of the listed cases", columns=shown)
    for rule in verdict.rules:
        # A pass by a published method is shown with what the default would have given.
        if rule.result != "pass" or rule.method in PUBLISHED:
            print(printable(f"\nRule {rule.rule}, {rule.description}: {rule.result}.\n  {rule.reason}"))


def _headline(verdict: "GateDecision") -> str:
    from cxrgate.decide.shortcomings import percent

    scored, listed, patients = (verdict.counts[name] for name in ("scored", "listed", "patients"))
    cases = f"{scored:,} of {listed:,} cases ({percent(scored / listed, 1)}) from {counted(patients, 'patient')}"
    against = f", with baseline {verdict.baseline}" if verdict.baseline else ""
    return f"{verdict.result.upper()}: {verdict.run} on the policy {verdict.policy.name}{against}; evaluated {cases}"
