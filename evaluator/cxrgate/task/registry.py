"""The installed tasks, found by entry point. Ours are registered in pyproject.toml as any other would be."""

import re
from functools import cache
from typing import Any

from cxrgate.errors import InputError
from cxrgate.options import ImportOptions, Model, RunOptions, declared
from cxrgate.task.definition import Task
from cxrgate_common.plugins import Installed, load_group

GROUP = "cxrgate.tasks"
_RESERVED = {"--db", "--format", "--help", "--self"}


@cache
def installed_tasks() -> Installed[Task]:
    return load_group(GROUP, _checked)


def find_task(name: str) -> Task:
    """The task of a stored run. Without it, nothing can vouch for that run's metrics."""
    tasks = installed_tasks()
    if name in tasks.broken:
        raise InputError(f"The task {name} cannot be loaded ({tasks.broken[name]}); repair or reinstall its package.")
    if name not in tasks.usable:
        raise InputError(
            f"The task {name} is not installed; install the package that adds it. Its results are unchanged."
        )
    return tasks.usable[name]


def _checked(name: str, task: Any) -> Task:
    if not isinstance(task, Task) or task.name != name:
        raise TypeError(f"the entry point is not a Task whose name is {name!r}")
    if not re.fullmatch(r"[a-z][a-z0-9-]*", name):
        raise ValueError("a task's name has only lower-case letters, digits and hyphens")
    if not task.metrics or not (task.run or task.import_):
        raise ValueError("a task needs a metric, and a command to run or import it")
    if task.run and not task.metric(task.audited_metrics[0]).from_0_to_1:
        raise ValueError("an audit goes by a declared metric that runs from 0 to 1; name one in `auditing`")
    for command, shared in (task.run, (RunOptions, Model)), (task.import_, (ImportOptions,)):
        if command and (taken := _names(command.options) & _RESERVED.union(*map(_names, shared))):
            raise ValueError(f"its option {min(taken)} has the name of one that cxrgate adds")
    return task


def _names(options: type) -> set[str]:
    """Its flags, and its keywords written as flags."""
    found = [each for each in declared(options) if each.option]
    return {each.flag for each in found} | {"--" + each.name.replace("_", "-") for each in found}
