from pathlib import Path
from typing import Annotated

import typer

from cxrgate.cli.app import EVALUATE, app
from cxrgate.cli.options import with_options
from cxrgate.options import Model
from cxrgate.options.shared import parse_shard


@app.command(
    rich_help_panel=EVALUATE,
    epilog="Exit status: 0 passed or other shards remain, 1 failed, 2 bad input, 3 inconclusive. Retry any other.",
)
@with_options(model=Model)
def job(
    arguments: Annotated[
        list[str], typer.Argument(help="What would follow `cxrgate run`, less the model.", metavar="-- TASK ARGS...")
    ],
    *,
    results: Annotated[Path, typer.Option(help="The folder that all pods and jobs share.", metavar="DIR")],
    name: Annotated[str, typer.Option(help="The Job's name, with which the run's begins.", metavar="JOB")],
    uid: Annotated[str, typer.Option(help="The Job's uid. Its first 8 characters end the run's name.", metavar="ID")],
    evaluation: Annotated[str, typer.Option(help="What this and later Jobs of its kind go by.", metavar="NAME")],
    shard: Annotated[str, typer.Option(help="Take part I of N, from 0.", metavar="I/N")] = "0/1",
    policy: Annotated[Path | None, typer.Option(help="The policy of the gate.", metavar="FILE")] = None,
    baseline: Annotated[
        str | None, typer.Option(help="A run, or an evaluation for its newest run that passed.", metavar="NAME")
    ] = None,
    study: Annotated[Path | None, typer.Option(help="The study file of the report.", metavar="FILE")] = None,
    model: Model,
) -> None:
    """Be one pod of a Kubernetes Job: run a shard and, as the last to finish, merge, gate and report."""
    from cxrgate.job import Job, run_job

    this = Job(
        run=f"{name}-{uid[:8]}",
        results=results,
        shard=parse_shard(shard),
        model=model,
        arguments=arguments,
        evaluation=evaluation,
        policy=policy,
        baseline=baseline,
        study=study,
    )
    raise typer.Exit(run_job(this))
