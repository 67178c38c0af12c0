from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cxrgate.cli.app import import_app, run_app
from cxrgate.cli.options import (
    Format,
    FormatOption,
    generation_options,
    import_options,
    model_options,
    run_options,
    with_options,
)
from cxrgate.options import Generation, Model, RunOptions


class Oracle(StrEnum):
    implicit = "implicit"
    explicit = "explicit"
    none = "none"


class Parser(StrEnum):
    careful = "careful"
    published = "published"


Folder = Annotated[Path, typer.Argument(help="The folder that holds chexpercept.json.", metavar="DIR")]
ParserOption = Annotated[Parser, typer.Option(help="careful never guesses; published reads as the authors do.")]


@run_app.command("chexpercept")
@with_options(model=model_options, options=run_options, generation=generation_options)
def run_chexpercept(
    folder: Folder,
    *,
    oracle: Annotated[
        Oracle, typer.Option(help="How a wrong answer is corrected before the next stage.")
    ] = Oracle.implicit,
    parser: ParserOption = Parser.careful,
    wording: Annotated[Path | None, typer.Option(help="YAML with a system message and hints.", metavar="FILE")] = None,
    format: FormatOption = Format.table,
    model: Model,
    options: RunOptions,
    generation: Generation,
) -> None:
    """Perception: can a chat model find a lesion, judge its outline and describe it?"""
    from cxrgate.cli.running import run_and_print
    from cxrgate.runs.planning import read_exclusions
    from cxrgate.tasks.chexpercept.benchmark import CheXpercept
    from cxrgate.tasks.chexpercept.wording import OUR_WORDING, read_wording

    texts = read_wording(wording) if wording else OUR_WORDING
    benchmark = CheXpercept(
        folder,
        oracle=oracle.value,
        parser=parser.value,
        wording=texts,
        generation=generation,
        excluded=read_exclusions(options.exclude),
    )
    run_and_print(benchmark, model, options, format)


@import_app.command("chexpercept")
@with_options(options=import_options)
def import_chexpercept(
    folder: Folder,
    results: Annotated[Path, typer.Argument(help="The authors' results file.", metavar="ALL_RESULTS.json")],
    *,
    oracle: Annotated[Oracle | None, typer.Option(help="By default, what the conversations show.")] = None,
    parser: ParserOption = Parser.careful,
    model: Annotated[str | None, typer.Option(help="By default, the name in the file.", metavar="NAME")] = None,
    format: FormatOption = Format.table,
    options: RunOptions,
) -> None:
    """Score the results file of the CheXpercept authors' harness."""
    from cxrgate.cli.running import conclude
    from cxrgate.tasks.chexpercept.results_file import import_results_file

    stated = oracle.value if oracle else None
    conclude(import_results_file(folder, results, options, parser=parser.value, oracle=stated, model=model), format)
