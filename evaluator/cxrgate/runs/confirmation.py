"""Remembers that `check --scores` confirmed a model's guessed settings, so that its runs can say so."""

import os
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import orjson

from cxrgate.files import json_sha256, to_json
from cxrgate.store import Row
from cxrgate_common.v1 import gateway_pb2 as pb


def guessed(model: pb.Model) -> list[str]:
    return [setting.name for setting in model.settings if setting.source == pb.SETTING_SOURCE_ASSUMED]


def confirm(model: pb.Model, gateway: str | None, scores: int, tolerance: float) -> None:
    """Raises `OSError` when the user's state folder cannot be written."""
    path = _path(model, gateway)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(to_json({"day": datetime.now(UTC).date(), "scores": scores, "tolerance": tolerance}))


def withdraw(model: pb.Model, gateway: str | None) -> None:
    if (path := _path(model, gateway)).exists():
        path.unlink()


def note_confirmation(row: Row, model: pb.Model, gateway: str | None) -> None:
    """Moves a new run's assumed settings to its confirmed ones, if they are. Neither is part of its identity."""
    if not row["assumed"]:
        return
    try:
        kept = orjson.loads(_path(model, gateway).read_bytes())
        how = f"on {kept['day']} (scores compared: {kept['scores']:,}, each within {kept['tolerance']:g})"
    except (KeyError, OSError, TypeError, ValueError):
        return
    settings = ", ".join(f"{name} = {row['model_settings'][name]}" for name in row["assumed"])
    row["notes"].append(f"Preprocessing was confirmed by `check --scores` {how}: {settings}.")
    row["recipe"]["confirmed"], row["assumed"] = row["assumed"], []


def _path(model: pb.Model, gateway: str | None) -> Path:
    """Named after all that could change a score. Behind two gateways, one address may be two servers."""
    settings = {setting.name: setting.value for setting in model.settings}
    digest = json_sha256([gateway, model.version, list(model.labels), settings, metadata.version("cxrgate")])
    # Unlike pathlib, this does not raise for a container user who has no home.
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
    return Path(state, "cxrgate", "confirmed", f"{digest}.json")
