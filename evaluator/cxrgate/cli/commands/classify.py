from pathlib import Path
from typing import Annotated, Any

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
from cxrgate.errors import InputError
from cxrgate.options import Generation, Model, RunOptions
from cxrgate.tables.options import Readers, Uncertain
from cxrgate.tasks.classify.options import ClassifyOptions

Labels = Annotated[
    Path, typer.Argument(help="A label file, a list of images, or a manifest of sites.", metavar="LABELS")
]


def _data(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Data and classes", show_default=False, **more)


def classify_options(
    images: Annotated[Path | None, _data("The folder of images, searched recursively.", metavar="DIR")] = None,
    classes: Annotated[
        str | None, _data("cxr-lt-2026, cxr-lt-2026-unseen, a classes file, or names.", metavar="A,B,…")
    ] = None,
    threshold: Annotated[
        list[str] | None, _data("The least positive score, if not 0.5. Repeatable.", metavar="[CLASS=]VALUE")
    ] = None,
    prevalence: Annotated[
        list[str] | None, _data("In deployment, for PPV and NPV. Repeatable.", metavar="[CLASS=]VALUE")
    ] = None,
    by_study: Annotated[bool, _data("Score each study by its highest image.", "--by-study")] = False,
    views: Annotated[str | None, _data("Only the images that the product is meant for.", metavar="PA,AP")] = None,
    patient_column: Annotated[
        str | None, _data("The column of patient ids, if its name is unusual.", metavar="COLUMN")
    ] = None,
    uncertain: Annotated[Uncertain | None, _data("How to count a label of -1. By default it is ignored.")] = None,
    readers: Annotated[Readers, _data("VinDr: who must have marked a finding. By default most.")] = "majority",
    metadata: Annotated[Path | None, _data("MIMIC: the file that maps images to studies.", metavar="FILE")] = None,
    attribute: Annotated[
        list[str] | None, _data("A column of 0 and 1 that is no class. Repeatable.", metavar="COLUMN")
    ] = None,
    dicom_tag: Annotated[
        list[str] | None, _data("Make subgroups of a tag, such as Manufacturer. Repeatable.", metavar="KEYWORD")
    ] = None,
) -> ClassifyOptions:
    return ClassifyOptions(
        images=images,
        classes=classes,
        thresholds=threshold or (),
        prevalences=prevalence or (),
        by_study=by_study,
        views=views,
        patient_column=patient_column,
        uncertain=uncertain,
        readers=readers,
        metadata=metadata,
        attributes=attribute or (),
        dicom_tags=dicom_tag or (),
    )


@run_app.command("classify")
@with_options(choices=classify_options, model=model_options, options=run_options, generation=generation_options)
def run_classify(
    labels: Labels,
    *,
    format: FormatOption = Format.table,
    choices: ClassifyOptions,
    model: Model,
    options: RunOptions,
    generation: Generation,
) -> None:
    """Classification: score findings with a classifier, a zero-shot model or a chat model."""
    from cxrgate.cli.running import conclude, run_and_print
    from cxrgate.runs.running import run_benchmark
    from cxrgate.tasks.classify.benchmark import Classification
    from cxrgate.tasks.classify.sanity import warn_of_flat_scores

    benchmark = Classification(labels, choices, generation)
    if options.dry_run:
        run_and_print(benchmark, model, options, format)
        return
    result = run_benchmark(benchmark, model, options)
    warn_of_flat_scores(result)
    conclude(result, format)


@import_app.command("classify")
@with_options(choices=classify_options, options=import_options)
def import_classify(
    labels: Labels,
    predictions: Annotated[Path, typer.Argument(help="One row an image, one column a class.", metavar="PREDICTIONS")],
    *,
    logits: Annotated[bool, typer.Option("--logits", help="The scores are logits, not probabilities.")] = False,
    score_range: Annotated[
        str | None, typer.Option(help="The scale of the scores, such as 0:100, if not 0:1.", metavar="LOW:HIGH")
    ] = None,
    model: Annotated[str | None, typer.Option(help="By default, the file's name.", metavar="NAME")] = None,
    format: FormatOption = Format.table,
    choices: ClassifyOptions,
    options: RunOptions,
) -> None:
    """Score a predictions file against its labels."""
    from cxrgate.cli.running import conclude
    from cxrgate.tasks.classify.imported import import_predictions

    scale = None if score_range is None else _score_range(score_range)
    result = import_predictions(labels, predictions, choices, options, logits=logits, score_range=scale, model=model)
    conclude(result, format)


def _score_range(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise InputError(f"--score-range {text} is not LOW:HIGH. Write two numbers, as in 0:100.") from None
    return low, high
