from pathlib import Path
from typing import Annotated

import typer

from cxrgate.cli.app import import_app, run_app
from cxrgate.cli.options import Format, FormatOption, import_options, model_options, run_options, with_options
from cxrgate.options import Model, RunOptions

Cases = Annotated[Path, typer.Argument(help="A table: image, mask, and perhaps site and patient.", metavar="CASES.csv")]
Classes = Annotated[
    str | None,
    typer.Option(help="Mask values, as in 'right lung=1,left lung=2'. Else non-zero is foreground.", metavar="A=1,B=2"),
]
Home = Annotated[str | None, typer.Option(help="The site from which each other's drop is measured.", metavar="SITE")]
Catastrophic = Annotated[float, typer.Option(help="The Dice under which an image is a failure.", metavar="DICE")]
Patients = Annotated[
    str | None, typer.Option(help="The column of patient ids, if its name is unusual.", metavar="COLUMN")
]


@run_app.command("segment")
@with_options(model=model_options, options=run_options)
def run_segment(
    cases: Cases,
    *,
    classes: Classes = None,
    home: Home = None,
    catastrophic_below: Catastrophic = 0.5,
    patient_column: Patients = None,
    format: FormatOption = Format.table,
    model: Model,
    options: RunOptions,
) -> None:
    """Segmentation: do a model's masks hold up at every site?"""
    from cxrgate.cli.running import run_and_print
    from cxrgate.tasks.segment.benchmark import Scoring, Segment

    scoring = Scoring(classes=classes, home=home, catastrophic_below=catastrophic_below, patient_column=patient_column)
    run_and_print(Segment(cases, scoring), model, options, format)


@import_app.command("segment")
@with_options(options=import_options)
def import_segment(
    cases: Cases,
    folder: Annotated[Path, typer.Argument(help="Masks named after their images.", metavar="PREDICTED_MASKS_DIR")],
    *,
    classes: Classes = None,
    home: Home = None,
    catastrophic_below: Catastrophic = 0.5,
    patient_column: Patients = None,
    model: Annotated[str | None, typer.Option(help="By default, the folder's name.", metavar="NAME")] = None,
    format: FormatOption = Format.table,
    options: RunOptions,
) -> None:
    """Score a folder of predicted masks."""
    from cxrgate.cli.running import conclude
    from cxrgate.tasks.segment.benchmark import Scoring, import_masks

    scoring = Scoring(classes=classes, home=home, catastrophic_below=catastrophic_below, patient_column=patient_column)
    conclude(import_masks(cases, folder, scoring, options, model), format)
