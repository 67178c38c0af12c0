from pathlib import Path
from typing import Annotated

import typer

from cxrgate.cli.app import EVALUATE, app
from cxrgate.cli.options import with_options
from cxrgate.options import Model
from cxrgate.options.shared import parse_shard

Location = Annotated[
    str, typer.Option(help="The folder, or s3:// prefix, that all pods and jobs share.", metavar="DIR")
]
# The chart's own business, which --help leaves out.
Hidden = Annotated[str | None, typer.Option(hidden=True)]
Names = Annotated[list[str] | None, typer.Option()]


@app.command(
    rich_help_panel=EVALUATE,
    epilog="Exit status: 0 passed or other shards remain, 1 failed or alarm, 2 bad input, 3 inconclusive. "
    "Retry any other.",
)
@with_options(model=Model)
def job(
    arguments: Annotated[
        list[str], typer.Argument(help="What would follow `cxrgate run`, less the model.", metavar="-- TASK ARGS...")
    ],
    *,
    results: Location,
    name: Annotated[str, typer.Option(help="The Job's name, with which the run's begins.", metavar="JOB")],
    uid: Annotated[str, typer.Option(help="The Job's uid. Its first 8 characters end the run's name.", metavar="ID")],
    evaluation: Annotated[str, typer.Option(help="What this and later Jobs of its kind go by.", metavar="NAME")],
    shard: Annotated[str, typer.Option(help="Take part I of N, from 0.", metavar="I/N")] = "0/1",
    policy: Annotated[Path | None, typer.Option(help="The policy of the gate.", metavar="FILE")] = None,
    baseline: Annotated[
        str | None, typer.Option(help="A run, or an evaluation for its newest run that passed.", metavar="NAME")
    ] = None,
    study: Annotated[Path | None, typer.Option(help="The study file of the report.", metavar="FILE")] = None,
    imports: Annotated[bool, typer.Option("--import", help="The arguments are for `cxrgate import`.")] = False,
    reference: Annotated[
        str | None, typer.Option(help="Monitor against this run, named as a baseline is.", metavar="NAME")
    ] = None,
    by: Annotated[str | None, typer.Option(help="The monitor's period.", metavar="day|week|month")] = None,
    last_shard_concludes: Annotated[
        bool, typer.Option("--last-shard-concludes", help="Shard N-1 waits for the others, and exits 0 only on a pass.")
    ] = False,
    release: Hidden = None,
    fingerprint: Hidden = None,
    attempt: Hidden = None,
    declared_version: Hidden = None,
    after: Hidden = None,
    model: Model,
) -> None:
    """Be one pod of a Kubernetes Job: run a shard and, as the last, merge, gate and report."""
    from cxrgate.job.pod import run_job
    from cxrgate.job.results import open_results
    from cxrgate.job.spec import Job

    with open_results(results) as opened:
        this = Job(
            run=f"{name}-{uid[:8]}",
            results=opened,
            shard=parse_shard(shard),
            model=model,
            arguments=arguments,
            evaluation=evaluation,
            imports=imports,
            policy=policy,
            baseline=baseline,
            study=study,
            reference=reference,
            by=by,
            last_shard_concludes=last_shard_concludes,
            release=release or "",
            fingerprint=fingerprint,
            attempt=attempt,
            declared_version=declared_version,
            after=after,
        )
        raise typer.Exit(run_job(this))


@app.command(hidden=True)
def job_metrics(
    *,
    results: Location,
    release: Annotated[str, typer.Option()],
    evaluation: Names = None,
    host: str = "127.0.0.1",
    port: int = 9464,
) -> None:
    """Serve the verdicts of a Helm release's evaluations to Prometheus."""
    from cxrgate.job.metrics import Verdicts, serve_metrics
    from cxrgate.job.results import open_results

    with open_results(results) as opened:
        serve_metrics(Verdicts(opened, release, evaluation or ()), host, port)


@app.command(hidden=True)
def job_retention(
    *,
    results: Location,
    release: Annotated[str, typer.Option()],
    days: Annotated[float, typer.Option(min=0)],
    evaluation: Names = None,
    keep: Names = None,
) -> None:
    """Delete a Helm release's old runs, but for those in use."""
    from cxrgate.job.results import open_results
    from cxrgate.job.retention import delete_old_runs

    with open_results(results) as opened:
        delete_old_runs(opened, release, days, evaluation or (), keep or ())
