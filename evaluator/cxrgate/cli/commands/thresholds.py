from typing import Annotated, Any

import typer

from cxrgate.cli.app import DECIDE, app
from cxrgate.cli.options import Db, Format, FormatOption, RunName
from cxrgate.cli.output import print_rows
from cxrgate.options import DEFAULT_DB, per_class


def _per_class(text: str) -> Any:
    return typer.Option(help=f"{text} Repeatable.", metavar="[CLASS=]VALUE")


@app.command(rich_help_panel=DECIDE)
def thresholds(
    run: RunName,
    threshold: Annotated[list[str] | None, _per_class("Call a score at or above this positive.")] = None,
    sensitivity: Annotated[list[str] | None, _per_class("Choose the threshold that reaches this on --on.")] = None,
    specificity: Annotated[list[str] | None, _per_class("Or the one that reaches this.")] = None,
    confidence: Annotated[
        float | None, typer.Option(help="Reach it on new patients with this confidence, such as 0.95.", metavar="P")
    ] = None,
    on: Annotated[str | None, typer.Option(help="A run of the same model on other patients.", metavar="RUN")] = None,
    prevalence: Annotated[list[str] | None, _per_class("Give PPV and NPV at this prevalence too.")] = None,
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.table,
) -> None:
    """Show or set a classification run's thresholds. No model is called."""
    from cxrgate.decide.thresholds import operating_points, set_thresholds

    if threshold or sensitivity or specificity or confidence is not None or on or prevalence:
        set_thresholds(
            db,
            run,
            thresholds=per_class("threshold", threshold),
            sensitivity=per_class("sensitivity", sensitivity),
            specificity=per_class("specificity", specificity),
            confidence=confidence,
            chosen_on=on,
            prevalence=per_class("prevalence", prevalence),
        )
    rows = operating_points(db, run)
    filled = [name for name in rows[0] if any(row[name] is not None for row in rows)] if rows else []
    print_rows(rows, format, columns=filled if format == Format.table else None, digits=4)
