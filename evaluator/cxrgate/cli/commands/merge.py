from pathlib import Path
from typing import Annotated

import typer

from cxrgate.cli.app import EVALUATE, app
from cxrgate.cli.options import Db, Format, FormatOption
from cxrgate.errors import IncompleteError
from cxrgate.options import DEFAULT_DB


@app.command(rich_help_panel=EVALUATE)
def merge(
    shards: Annotated[list[Path], typer.Argument(help="The shards' databases.", metavar="SHARD.duckdb...")],
    db: Db = DEFAULT_DB,
    name: Annotated[str | None, typer.Option(help="The run, where a file holds several.", metavar="RUN")] = None,
    format: FormatOption = Format.table,
) -> None:
    """Join the shards of a run into --db. It can be repeated as more shards arrive."""
    from cxrgate.cli.running import print_summary
    from cxrgate.runs.merging import merge_shards

    merged = merge_shards(shards, db, name)
    print_summary(db, merged.run, format)
    gaps = [f"missing shards: {', '.join(merged.missing)}"] if merged.missing else []
    if merged.unfinished:
        gaps.append(f"{merged.unfinished:,} cases are failed or not yet done")
    if gaps:
        raise IncompleteError(f"Run {merged.run} is incomplete ({'; '.join(gaps)}). Finish those, and merge again.")
