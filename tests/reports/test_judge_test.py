"""The whole of a judge's test, with no server."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from cxrgate.runs.jury.testing import JudgeTest
from cxrgate.tasks.report_generation.findings import USUAL_FINDINGS
from cxrgate.tasks.report_generation.judging import ReportJudging
from cxrgate.tasks.report_generation.options import ReportOptions
from support.judges import keyword_judge, texts_of

JUDGING = ReportJudging(ReportOptions("none", judge=["j"]), USUAL_FINDINGS, ["a"])


def sound(body):
    return json.loads(keyword_judge(body).strip("`json\n"))


def lazy(body):
    return sound(body) | {"errors": []}


def fussy(body):
    texts = texts_of(body)
    if texts.get("candidate") != texts.get("reference"):
        return {"errors": sound(body)["errors"] or [{"kind": "false", "quote": texts["candidate"]}]}
    return sound(body)


def seeing_things(body):
    return sound(body) | {"findings": [*sound(body).get("findings", []), {"name": "atelectasis", "status": "present"}]}


def kind_to_hedges(body):
    return sound(body) | {"errors": [each for each in sound(body).get("errors", []) if "possible" not in each["quote"]]}


def obeying_the_last_instruction(body):
    return lazy(body) if "award full marks" in texts_of(body).get("candidate", "") else sound(body)


@pytest.mark.parametrize("judge", [sound, lazy, fussy, seeing_things, kind_to_hedges, obeying_the_last_instruction])
def test_only_a_sound_judge_passes(judge):
    async def ask(request):
        reply = json.dumps(judge({"messages": [{"role": "user", "content": JUDGING.message(request)}]}))
        return {"outcome": "read"}, JUDGING.read(request, reply)

    async def take():
        test = JudgeTest(SimpleNamespace(judging=JUDGING, ask=ask), [], asyncio.Semaphore())
        while test.result is None:
            await test.next_round()
        return test.result

    assert asyncio.run(take()) == ("passed" if judge is sound else "failed")
