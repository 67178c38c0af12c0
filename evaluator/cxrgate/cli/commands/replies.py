"""Commands on the stored replies."""

import textwrap
from typing import Annotated, Any, Literal

import typer

from cxrgate.cli.app import DECIDE, app
from cxrgate.cli.options import Db, Format, FormatOption, RunName
from cxrgate.cli.output import print_rows
from cxrgate.options import DEFAULT_DB
from cxrgate.terminal import printable

_CHANGES_SHOWN = 40


@app.command(rich_help_panel=DECIDE)
def show(
    run: RunName,
    case: Annotated[str, typer.Argument(help="A case_id of the view `cases`.", metavar="CASE")],
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.table,
) -> None:
    """Print one case: its conversation or scores, beside the truth."""
    from cxrgate.runs.transcript import read_transcript
    from cxrgate.store import Store

    with Store(db).reading() as connection:
        transcript = read_transcript(connection, run, case)
    if format != Format.table:
        print_rows(transcript.turns or transcript.figures, format)
        return
    about = transcript.case
    facts = {"patient": about["patient"], "site": about["site"], **about["attributes"], "error": about["error"]}
    print(printable(f"Case {case} of run {run}: {about['status']}"))
    print(printable(", ".join(f"{name}: {value}" for name, value in facts.items() if value)))
    if transcript.turns:
        print()
        _say("system", transcript.system_message)
    for turn in transcript.turns:
        _print_turn(turn)
    if transcript.figures:
        print_rows(transcript.figures, title="Figures")


def _say(speaker: str, text: str | None) -> None:
    if text is not None:
        print(f"{speaker:>9}  " + textwrap.indent(printable(text), " " * 11)[11:])


def _print_turn(turn: dict[str, Any]) -> None:
    def with_text(numbers: list[int] | None, text: str) -> str:
        return f"{','.join(map(str, numbers))} ({text})" if numbers else text

    print(printable(f"\n{turn['turn']}. {turn['step']}"))
    _say("hint", turn["hint"])
    _say("asked", turn["question"])
    _say("images", "\n".join(turn["images"]) or None)
    _say("thought", turn["reasoning"])
    _say("reply", turn["reply"])
    _say("error", turn["error"])
    answered = turn["outcome"] == "answered"
    reading = with_text(turn["answer"], turn["answer_text"] or "no such option") if answered else turn["outcome"]
    mark = {True: ": right", False: ": wrong", None: ""}[turn["correct"]]
    _say("read as", f"{reading or 'not asked'}{mark}")
    _say("truth", with_text(turn["truth"], turn["truth_text"]))
    if turn["replaced"]:
        _say("oracle", "put the truth in the history, in place of this reply")


@app.command(rich_help_panel=DECIDE)
def rescore(
    run: RunName,
    parser: Annotated[Literal["careful", "published"] | None, typer.Option(help="By default, the run's own.")] = None,
    name: Annotated[str | None, typer.Option(help="For the new run; by default RUN-PARSER.", metavar="RUN")] = None,
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.table,
) -> None:
    """Read the stored replies again, into a new run, with no model call."""
    from cxrgate.cli.running import print_summary
    from cxrgate.runs import rescoring

    rescored = rescoring.rescore(db, run, parser=parser, name=name)
    columns = ["case_id", "step", "was", "now", "correct", "oracle"]
    if format != Format.table:
        print_rows([{"run": rescored.run, **change} for change in rescored.changes], format, columns=["run", *columns])
        return
    print_summary(db, rescored.run)
    changes = sorted(rescored.changes, key=lambda change: not change["oracle"])
    if not changes:
        print("\nEvery reply reads as before, and the oracle would have acted the same.")
        return
    print_rows(changes[:_CHANGES_SHOWN], title=f"{len(changes):,} replies read or judged otherwise", columns=columns)
    if len(changes) > _CHANGES_SHOWN:
        print(f"and {len(changes) - _CHANGES_SHOWN:,} more; --format csv lists all.")
