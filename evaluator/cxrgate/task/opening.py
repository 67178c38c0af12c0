"""Reads a task's files into its cases, from a user's options or from a run's stored recipe."""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeVar

from cxrgate.errors import InputError
from cxrgate.files import files_read
from cxrgate.options import TaskOptions, build, to_recipe
from cxrgate.sources.registry import restart_remote_sources
from cxrgate.task.benchmark import Benchmark, CaseSet
from cxrgate.task.case_columns import field
from cxrgate.task.definition import Command, Task, resolved
from cxrgate.task.name_forms import unify_names
from cxrgate_common.labels import composed

CaseSetT = TypeVar("CaseSetT", bound=CaseSet[Any])


def open_cases(task: Task, command: Command, options: TaskOptions) -> Any:
    restart_remote_sources()
    with files_read() as paths:
        cases: CaseSet[Any] = resolved(command.reader)(options)
    cases.task, cases.options = task, dataclasses.replace(options, input_files=sorted({*options.input_files, *paths}))
    ids = field(cases.cases, "id")
    if not options.legacy:
        unify_names(cases)
        ids = map(composed, ids)
    if repeated := [case_id for case_id, count in Counter(ids).items() if count > 1]:
        raise InputError(f"The case {repeated[0]} is listed more than once; each case needs an id of its own.")
    return cases


def recipe_of(cases: CaseSet[Any]) -> dict[str, Any]:
    return {**to_recipe(cases.options), **cases.reporting}


def reopen(task: Task, recipe: Mapping[str, Any]) -> Benchmark[Any]:
    if task.run is None:
        raise InputError(f"The task {task.name} calls no model, so its runs cannot be asked again.")
    # The recipes of store format 1 do not say which reading they had.
    options = build(task.run.options, {"legacy": True, **task.upgrade_recipe(recipe)})
    benchmark: Benchmark[Any] = open_cases(task, task.run, options)
    return benchmark


def read_as_legacy(cases: CaseSetT) -> CaseSetT:
    command = cases.task.run if isinstance(cases, Benchmark) else cases.task.import_
    assert command is not None
    again: CaseSetT = open_cases(cases.task, command, dataclasses.replace(cases.options, legacy=True))
    return again
