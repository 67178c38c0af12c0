"""A run's settings that decide what its metrics mean, held to those that a policy expects."""

import contextlib
from collections.abc import Mapping

import orjson
from duckdb import DuckDBPyConnection

from cxrgate.decide.names import resolve
from cxrgate.options import declared
from cxrgate.store import Row, fetch
from cxrgate.task.definition import Task
from cxrgate_common.labels import label_key

_UNSET = "none"


class RunSettings:
    def __init__(self, connection: DuckDBPyConnection, run: Row, task: Task) -> None:
        (row,) = fetch(connection, "SELECT recipe FROM stored_runs WHERE run = ?", [run["run"]])
        recipe = orjson.loads(row["recipe"])
        commands = filter(None, (task.run, task.import_))
        names = [each.name for command in commands for each in declared(command.options) if not each.is_argument]
        options = {name: recipe.get("benchmark", {}).get(name) for name in names}
        self.values: dict[str, str | None] = {
            **{condition.setting: None for condition in task.conditions},
            **{name: str(value) if isinstance(value, str | int | float) else None for name, value in options.items()},
            **run["settings"],
        }
        # A task's view may know what a default came to, which a setting that is stored before the first call cannot.
        for each in fetch(
            connection, "SELECT name, value FROM run_conditions WHERE run = ? AND required", [run["run"]]
        ):
            if each["name"] in run["settings"]:
                self.values[each["name"]] = each["value"]
        self.changed_after_registering = bool(run["policy_sha256"] and recipe.get("reporting_changed_at"))
        """Whether an option such as the home site got a new value when the run was repeated."""

    def unexpected(self, expected: Mapping[str, str | list[str]]) -> list[str]:
        found = []
        for word, wanted in expected.items():
            actual = self.values[name := resolve(word, self.values, "setting")] or _UNSET
            wanted = wanted if isinstance(wanted, str) else ", ".join(wanted)
            if _comparable(wanted) != _comparable(actual):
                found.append(f"The policy expects {name} to be {wanted}, but the run has {actual}.")
        return found


def _comparable(text: str) -> object:
    """A number, or a set of names."""
    with contextlib.suppress(ValueError):
        return float(text)
    return {label_key(name) for name in text.split(",")}
