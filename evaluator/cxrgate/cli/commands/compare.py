import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cxrgate.cli.app import DECIDE, app
from cxrgate.cli.options import Db, Format, FormatOption
from cxrgate.cli.output import print_rows
from cxrgate.options import DEFAULT_DB
from cxrgate.phrasing import counted
from cxrgate.terminal import printable

if TYPE_CHECKING:
    from cxrgate.decide.compare import Comparison

_COLUMNS = (
    *("metric", "class", "group_by", "group_value", "n", "coverage", "baseline_value", "candidate_value"),
    *("difference", "low", "high", "p_value", "p_holm", "p_wilcoxon", "improved", "worsened"),
)
_CHANGES = {"worse": "Worse", "better": "Better", "unclear": "No clear change"}


@app.command(rich_help_panel=DECIDE)
def compare(
    baseline: Annotated[str, typer.Argument(help="The run to measure against.", metavar="BASELINE")],
    candidate: Annotated[str, typer.Argument(help="The run to measure.", metavar="CANDIDATE")],
    metric: Annotated[list[str] | None, typer.Option(help="Print only this. Repeatable.", metavar="NAME")] = None,
    by: Annotated[list[str] | None, typer.Option(help="Compare these subgroups too.", metavar="COLUMN")] = None,
    method: Annotated[
        str | None, typer.Option(help="Use a published method, such as delong or tango.", metavar="NAME")
    ] = None,
    flips: Annotated[bool, typer.Option("--flips", help="Print the cases that flipped instead.")] = False,
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.table,
) -> None:
    """Paired differences between two runs, candidate minus baseline, on the cases that both have."""
    from cxrgate.decide.compare import compare
    from cxrgate.decide.names import resolve
    from cxrgate.decide.verdict import as_row
    from cxrgate.errors import IncompleteError
    from cxrgate.task.registry import find_task

    comparison = compare(db, baseline, candidate, by or (), method)
    rows = comparison.rows()
    if metric:
        names = {resolve(name, {row["metric"] for row in rows}, "paired metric") for name in metric}
        rows = [row for row in rows if row["metric"] in names]
    notes = list(comparison.notes)
    if flips:
        columns = ("case_id", "metric", "class", "part", "improved")
        print_rows([as_row(flip) for flip in comparison.flips], format, columns=columns)
    elif format == Format.table:
        on_request = (
            set() if metric else {each.name for each in find_task(comparison.task).metrics if not each.compared}
        )
        shown = [row for row in rows if row["metric"] not in on_request]
        print(printable(f"{candidate} minus {baseline}, on {comparison.shared_cases:,} shared cases"))
        notes = _print_changes(shown) + notes
        if hidden := dict.fromkeys(row["metric"] for row in rows if row["metric"] in on_request):
            notes.append(f"--metric prints {', '.join(hidden)}.")
        notes += _flip_notes(comparison)
    else:
        print_rows(rows, format)
    for note in notes:
        print(printable(f"Note: {note}"), file=sys.stdout if format == Format.table else sys.stderr)
    if not comparison.complete:
        raise IncompleteError("A run is incomplete, so this comparison covers only the cases that both have completed.")


def _print_changes(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """What got worse, then what got better, then the rest. Gives the notes that belong under the tables."""
    from cxrgate.stats.methods import TITLES

    groups = {title: [row for row in rows if row["change"] == change] for change, title in _CHANGES.items()}
    defined = [row for row in rows if row["change"]]
    worse, better, unclear = map(len, groups.values())
    print(
        f"Of {counted(len(defined), 'difference')}: {worse:,} worse, {better:,} better, and {unclear:,} with a 95% "
        "interval that holds zero."
    )
    # A band and a lesion size can both be `medium`.
    alike = len({(row["group_by"], row["group_value"]) for row in rows}) > len({row["group_value"] for row in rows})
    columns = [name for name in _COLUMNS if alike or name != "group_by"]
    for title, own in groups.items():
        if own:
            print_rows(own, title=title, columns=[n for n in columns if any(row[n] is not None for row in own)])
    print()
    methods = dict.fromkeys(row["method"] for row in defined)
    notes = [f"Each interval and its p_value are by {TITLES[method]}." for method in methods]
    if (worse or better) and len(defined) > 1:
        notes.append("Among many differences some leave out zero by chance; p_holm allows for the number of classes.")
    if undefined := len(rows) - len(defined):
        are = counted(undefined, "difference is", "differences are")
        notes.append(f"{are} undefined, as for a class with no positive; CSV and JSON hold every row.")
    return notes


def _flip_notes(comparison: "Comparison") -> list[str]:
    better, worse = (len({flip.case_id for flip in comparison.flips if flip.improved == way}) for way in (True, False))
    return [f"{better:,} cases got better on some figure and {worse:,} got worse; --flips lists them."] * bool(
        better + worse
    )
