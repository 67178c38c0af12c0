"""Starts a task's run or import from its options, for the command line and the Python API alike."""

import dataclasses
from collections.abc import Callable
from typing import Any

from cxrgate.options import ImportOptions, Model, RunOptions, TaskOptions
from cxrgate.runs import running
from cxrgate.runs.legacy import start_or_resume
from cxrgate.runs.planning import read_exclusions
from cxrgate.runs.running import RunResult
from cxrgate.store import Row
from cxrgate.task.definition import Command, Task
from cxrgate.task.opening import open_cases


def run(task: Task, chosen: TaskOptions, model: Model, options: RunOptions) -> RunResult:
    options = _with_policy(options)
    read = _reader(task, task.run, chosen, options)
    return start_or_resume(read, lambda cases: running.run_benchmark(cases, model, options), options)


def import_(task: Task, chosen: TaskOptions, given: ImportOptions) -> RunResult:
    options = _with_policy(RunOptions(**vars(given)))
    read = _reader(task, task.import_, chosen, options)
    return start_or_resume(read, lambda cases: running.import_results(cases, options), options)


def count_work(task: Task, chosen: TaskOptions, options: RunOptions) -> Row:
    return running.count_work(_reader(task, task.run, chosen, options)(False), options)


def _reader(task: Task, command: Command | None, chosen: TaskOptions, options: RunOptions) -> Callable[[bool], Any]:
    assert command is not None
    excluded = sorted(read_exclusions(options.exclude))
    return lambda legacy: open_cases(task, command, dataclasses.replace(chosen, excluded=excluded, legacy=legacy))


def _with_policy(options: RunOptions) -> RunOptions:
    if options.policy is None:
        return options
    from cxrgate.decide.policy import load_policy

    return dataclasses.replace(options, policy_sha256=load_policy(options.policy).sha256)
