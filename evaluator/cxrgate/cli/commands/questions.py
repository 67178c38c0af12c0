from pathlib import Path
from typing import Annotated

import typer

from cxrgate.cli.app import run_app
from cxrgate.cli.options import Format, FormatOption, generation_options, model_options, run_options, with_options
from cxrgate.options import Generation, Model, RunOptions


@run_app.command("questions")
@with_options(model=model_options, options=run_options, generation=generation_options)
def run_questions(
    questions: Annotated[
        Path,
        typer.Argument(help="One JSON object a line: image, question, options, answer.", metavar="QUESTIONS.jsonl"),
    ],
    *,
    system: Annotated[Path | None, typer.Option(help="A text file with a system message.", metavar="FILE")] = None,
    patient_column: Annotated[
        str | None, typer.Option(help="The key of patient ids, if its name is unusual.", metavar="KEY")
    ] = None,
    format: FormatOption = Format.table,
    model: Model,
    options: RunOptions,
    generation: Generation,
) -> None:
    """Your own questions about images: multiple choice, yes or no, or a short exact answer."""
    from cxrgate.cli.running import run_and_print
    from cxrgate.files import read_text
    from cxrgate.tasks.questions.benchmark import Questions

    message = read_text(system).strip() if system else ""
    benchmark = Questions(questions, system=message, generation=generation, patient_column=patient_column)
    run_and_print(benchmark, model, options, format)
