"""Reaches a run's judges, and records who they are."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator, Sequence

from cxrgate import client
from cxrgate.client import background, connected
from cxrgate.errors import InputError
from cxrgate.files import json_sha256
from cxrgate.options import Model
from cxrgate.runs.jury.judge import Judge, is_loopback
from cxrgate.task.judged import conditions
from cxrgate.task.judged.judging import Judging
from cxrgate_common.v1 import gateway_pb2 as pb

log = logging.getLogger(__name__)


@contextlib.contextmanager
def seated(judging: Judging | None, way: Model | None) -> Iterator[list[Judge]]:
    """`way` is that to any model of the judges' gateway. Nothing is sent to them yet."""
    with contextlib.ExitStack() as stack:
        judges = []
        if judging and way:
            for name in judging.judges:
                connection = stack.enter_context(connected(dataclasses.replace(way, name=name)))
                judges.append(_judge(name, connection, judging))
                _say_where(judges[-1], way)
        yield judges


def jury_settings(judges: Sequence[Judge]) -> dict[str, str]:
    if not judges:
        return {}
    judging = judges[0].judging
    setup = [[judge.settings for judge in judges], dict(judging.instructions), judging.max_tokens]
    return {
        conditions.NAMES: ", ".join(judge.name for judge in judges),
        conditions.SETUP: f"{', '.join(judge.model for judge in judges)}, prompt {json_sha256(setup)[:12]}",
        conditions.ADDRESSES: ", ".join(judge.address or "its provider" for judge in judges),
    }


def _judge(name: str, connection: client.Client, judging: Judging) -> Judge:
    try:
        described = background.wait_for(client.describe(connection, name, "chat"))
    except InputError as error:
        raise InputError(f"--judge {name}: {error}") from error
    if pb.CAPABILITY_CHAT not in described.capabilities:
        raise InputError(f"A judge must be a chat model, and {name} is not; check --judge.")
    settings = {setting.name: setting.value for setting in described.settings}
    return Judge(name, connection, settings, settings.pop("endpoint", ""), judging)


def _say_where(judge: Judge, way: Model) -> None:
    """Whose network an address is in cannot be told, so all but this machine's count as hosted."""
    if judge.is_local and (way.gateway is None or is_loopback(way.gateway)):
        return
    place = judge.address or f"the provider of {judge.model}"
    log.warning(
        "the judge %s is at %s%s. It will be sent the model's replies and the references, which are patient data. "
        "Stop now if they may not go there: until its test is over, it gets only made-up text.",
        *(judge.name, place, f", through the gateway {way.gateway}" if way.gateway else ""),
    )
