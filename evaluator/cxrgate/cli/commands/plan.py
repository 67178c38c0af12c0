import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cxrgate.cli.app import DECIDE, app
from cxrgate.cli.options import Db, Format, FormatOption
from cxrgate.cli.output import print_rows
from cxrgate.errors import InputError
from cxrgate.options import DEFAULT_DB
from cxrgate.terminal import printable


@app.command(rich_help_panel=DECIDE)
def plan(
    policy: Annotated[Path, typer.Argument(help="The rules, as YAML.", metavar="POLICY")],
    pilot: Annotated[str | None, typer.Option(help="A run whose results are taken as true.", metavar="RUN")] = None,
    baseline: Annotated[str | None, typer.Option(help="The run to compare the pilot with.", metavar="RUN")] = None,
    expect: Annotated[
        list[str] | None,
        typer.Option(help="The true value of a rule's metric, as in 1=0.92. Repeatable.", metavar="RULE_NUMBER=VALUE"),
    ] = None,
    prevalence: Annotated[
        float | None, typer.Option(help="With --expect, the share of the study that is positive.", metavar="P")
    ] = None,
    power: Annotated[float, typer.Option(help="The chance that a rule passes.", metavar="P")] = 0.8,
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.table,
) -> None:
    """Say how many positives and cases each rule of a policy needs. No model is called."""
    from cxrgate.decide.planning.plan import OUT_OF_REACH, UNKNOWN, plan
    from cxrgate.decide.policy import load_policy

    rules, expected = load_policy(policy), _by_rule(expect or [])
    sizes = plan(db, rules, pilot=pilot, baseline=baseline, expect=expected, prevalence=prevalence, power=power)
    planned = [size.cases for size in sizes if size.cases]
    lacking = [str(size.rule) for size in sizes if size.status in (OUT_OF_REACH, UNKNOWN)]
    headline = f"{max(planned):,} cases give each rule at least {power:.0%} power" if planned else "No size was found"
    headline += f", except rule{'s' * (len(lacking) > 1)} {', '.join(lacking)}." if planned and lacking else "."
    if len(planned) > 1:
        headline += " The chance that all pass together can be lower."
    rows = [asdict(size) for size in sizes]
    if format == Format.table:
        print(headline, end="\n\n")
        print_rows(rows, columns=("rule", "description", "expected", "positives", "cases", "status", "method"))
        print("", *(printable(f"Rule {size.rule}: {size.note}") for size in sizes if size.note), sep="\n")
    else:
        print_rows(rows, format)
        print(headline, file=sys.stderr)
    raise typer.Exit(3 if any(size.status == UNKNOWN for size in sizes) else 0)


def _by_rule(texts: list[str]) -> dict[int, float]:
    found: dict[int, float] = {}
    for text in texts:
        try:
            number, value = text.split("=")
            rule, expected = int(number), float(value)
        except ValueError:
            raise InputError(f"--expect {text} is not RULE_NUMBER=VALUE, as in 1=0.92. Repeat it for more.") from None
        if rule in found and found[rule] != expected:
            raise InputError(f"--expect has two values for rule {rule}. Keep one.")
        found[rule] = expected
    return found
