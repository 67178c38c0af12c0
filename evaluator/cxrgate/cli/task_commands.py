"""`cxrgate run TASK` and `cxrgate import TASK`, for every installed task."""

import dataclasses
from typing import Any

import typer

from cxrgate.cli.options import Db, Format, FormatOption, with_options
from cxrgate.cli.output import print_rows
from cxrgate.options import DEFAULT_DB, ImportOptions, Model, RunOptions, TaskOptions
from cxrgate.task.definition import Command, Task
from cxrgate.task.registry import find_task, installed_tasks


def task_commands(verb: str) -> dict[str, Any]:
    """The commands under `run` or `import`, by name."""
    group, tasks = typer.Typer(), installed_tasks()
    for task in tasks.usable.values():
        if verb == "run" and task.run:
            _add_run(group, task, task.run)
        elif verb == "import" and task.import_:
            _add_import(group, task, task.import_)
    for name in tasks.broken:
        _add_broken(group, name)
    return dict(typer.main.get_group(group).commands)


def _add_run(group: typer.Typer, task: Task, command: Command) -> None:
    @group.command(task.name, help=command.help)
    @with_options(chosen=command.options, model=Model, options=RunOptions)
    def run(
        *,
        db: Db = DEFAULT_DB,
        format: FormatOption = Format.table,
        chosen: TaskOptions,
        model: Model,
        options: RunOptions,
    ) -> None:
        from cxrgate.api import starting
        from cxrgate.cli.running import conclude

        options = dataclasses.replace(options, db=db)
        if options.dry_run:
            print_rows([starting.count_work(task, chosen, options)], format)
        else:
            conclude(starting.run(task, chosen, model, options), format)


def _add_import(group: typer.Typer, task: Task, command: Command) -> None:
    @group.command(task.name, help=command.help)
    @with_options(chosen=command.options, options=ImportOptions)
    def import_(
        *, db: Db = DEFAULT_DB, format: FormatOption = Format.table, chosen: TaskOptions, options: ImportOptions
    ) -> None:
        from cxrgate.api import starting
        from cxrgate.cli.running import conclude

        conclude(starting.import_(task, chosen, dataclasses.replace(options, db=db)), format)


def _add_broken(group: typer.Typer, name: str) -> None:
    """So that the user learns why it cannot be used, and not just that it is unknown."""
    settings = {"allow_extra_args": True, "ignore_unknown_options": True}
    group.command(name, help="Its package cannot be loaded.", context_settings=settings)(lambda: find_task(name))
