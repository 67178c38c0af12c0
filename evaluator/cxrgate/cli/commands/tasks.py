"""`cxrgate run TASK` and `cxrgate import TASK`, for every installed task."""

import dataclasses

from cxrgate.cli.app import import_app, run_app
from cxrgate.cli.options import Db, Format, FormatOption, with_options
from cxrgate.cli.output import print_rows
from cxrgate.options import DEFAULT_DB, ImportOptions, Model, RunOptions, TaskOptions
from cxrgate.task.definition import Command, Task
from cxrgate.task.registry import find_task, installed_tasks


def _add_run(task: Task, command: Command) -> None:
    @run_app.command(task.name, help=command.help)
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


def _add_import(task: Task, command: Command) -> None:
    @import_app.command(task.name, help=command.help)
    @with_options(chosen=command.options, options=ImportOptions)
    def import_(
        *, db: Db = DEFAULT_DB, format: FormatOption = Format.table, chosen: TaskOptions, options: ImportOptions
    ) -> None:
        from cxrgate.api import starting
        from cxrgate.cli.running import conclude

        conclude(starting.import_(task, chosen, dataclasses.replace(options, db=db)), format)


def _add_broken(name: str) -> None:
    """So that the user learns why it cannot be used, and not just that it is unknown."""
    settings = {"allow_extra_args": True, "ignore_unknown_options": True}
    for group in run_app, import_app:
        group.command(name, help="Its package cannot be loaded.", context_settings=settings)(lambda: find_task(name))


for each in installed_tasks().usable.values():
    if each.run:
        _add_run(each, each.run)
    if each.import_:
        _add_import(each, each.import_)
for broken in installed_tasks().broken:
    _add_broken(broken)
