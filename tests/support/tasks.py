"""A task's cases and runs, from its options as keywords."""

from cxrgate.api import starting
from cxrgate.options import ImportOptions, build
from cxrgate.task import opening
from cxrgate.task.registry import find_task


def benchmark(name, **options):
    task = find_task(name)
    return opening.open_cases(task, task.run, build(task.run.options, options))


def reopened(cases):
    """As an audit finds them again."""
    return opening.reopen(cases.task, opening.recipe_of(cases))


def imported_cases(name, **options):
    task = find_task(name)
    return opening.open_cases(task, task.import_, build(task.import_.options, options))


def import_into(db, name, **options):
    task = find_task(name)
    return starting.import_(task, build(task.import_.options, options), ImportOptions(db=db))


def imported_results(found):
    """Of a classification import, by case: its scores, or its reason for declining."""
    rows, columns = found.results_of(found.cases)
    scores = {row["case_id"]: row["scores"] for row in columns["stored_predictions"].to_pylist()}
    return scores | {row["case_id"]: row["reason"] for row in rows["stored_declines"]}
