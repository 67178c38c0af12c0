"""What makes two runs the same run, and what a run is called."""

import re

from cxrgate.errors import InputError
from cxrgate.files import json_sha256
from cxrgate.store import Row, Store


def identity(run: Row) -> dict[str, str | None]:
    """From a row of stored_runs, under the names that a refusal uses."""
    return {
        "task": run["task"],
        "model": run["model"],
        "origin": run["origin"],
        "data": run["data_sha256"],
        "limit": None if run["sample_limit"] is None else str(run["sample_limit"]),
        "probe": run["probe"],
        **run["settings"],
        **{f"model's {name}": value for name, value in run["model_settings"].items()},
    }


def differences(stored: Row, other: Row) -> list[str]:
    def shown(value: str | None) -> str:
        if value is None:
            return "unset"
        return (
            value[:12] if re.fullmatch(r"[0-9a-f]{64}", value) else repr(value if len(value) < 70 else value[:67] + "…")
        )

    was, now = identity(stored), identity(other)
    if stored["model_version"] and other["model_version"]:
        was["model version"], now["model version"] = stored["model_version"], other["model_version"]
    # Not in the default name, which must stay what it was for runs of store format 1. Exclusions are named already.
    if stored.get("left_out_sha256") and other.get("left_out_sha256") and was == now:
        name = "labelled cases that have no prediction"
        was[name], now[name] = stored["left_out_sha256"], other["left_out_sha256"]
    return [
        f"{name} ({shown(was.get(name))}, now {shown(now.get(name))})"
        for name in was | now
        if was.get(name) != now.get(name)
    ]


def default_name(run: Row) -> str:
    model = re.sub(r"[^\w.]+", "-", run["model"].rstrip("/").rpartition("/")[2]).strip("-.")[:40]
    return f"{run['task']}-{model}-{json_sha256(identity(run))[:8]}"


def choose_name(store: Store, family: str, *, fresh: bool) -> str:
    """The newest run that goes by this name, or with `fresh` the next number. A stored run is never replaced."""
    if not family.strip() or not family.isprintable():
        raise InputError(f"{family!r} cannot name a run; give --name some printable text.")
    if store.is_blank():
        return family
    with store.reading() as connection:
        query = "SELECT run, family FROM stored_runs ORDER BY started_at"
        runs: dict[str, str] = dict(connection.execute(query).fetchall())
    if family not in runs:
        return family
    if not fresh:
        return [run for run, its_family in runs.items() if family in (run, its_family)][-1]
    return next(name for number in range(2, len(runs) + 3) if (name := f"{family}-{number}") not in runs)
