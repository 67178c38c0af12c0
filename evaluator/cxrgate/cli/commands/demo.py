from pathlib import Path
from typing import Annotated

import typer

from cxrgate.cli.app import EVALUATE, app
from cxrgate.cli.options import Db
from cxrgate.options import DEFAULT_DB


@app.command(rich_help_panel=EVALUATE)
def demo(
    out: Annotated[Path, typer.Option(help="For the images and the report.", metavar="DIR")] = Path("cxrgate-demo"),
    db: Db = DEFAULT_DB,
) -> None:
    """See it all on synthetic data, with no download, GPU or server to start."""
    from cxrgate.cli.tour import take_tour

    take_tour(out, db)
