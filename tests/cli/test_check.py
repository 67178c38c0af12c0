import base64
import itertools
import json

import pytest

from support.commands import cxrgate
from support.endpoint import ScriptedEndpoint, completion, error, last_text
from support.pictures import decoded, picture, png_bytes
from support.servers import free_port


def images(body):
    parts = [
        part for message in body["messages"] if isinstance(message["content"], list) for part in message["content"]
    ]
    return [base64.b64decode(part["image_url"]["url"].split(",")[1]) for part in parts if "image_url" in part]


def brightness(data):
    return float(decoded(data).mean()) / 255


def scoring(p):
    return completion("Yes", logprobs=[{"Yes": p, "No": 1 - p}])


def tokens(body, messages=slice(None)):
    kept = {"messages": body["messages"][messages]}
    return 256 * len(images(kept)) + 30 * len(kept["messages"])


def counting(reply, input_tokens):
    return (completion(reply) if isinstance(reply, str) else reply) | {"usage": {"prompt_tokens": input_tokens}}


def sound(body):
    return scoring(brightness(images(body)[0])) if body.get("logprobs") else counting("Answer: 1", tokens(body))


def check(url, *options):
    ran = cxrgate("check", "--endpoint", url, "--model", "m", "--format", "json", *options)
    findings = json.loads(ran.out)
    assert all(bool(finding["fix"]) == (finding["result"] != "pass") for finding in findings)
    return ran.status, {finding["check"]: finding["result"] for finding in findings if finding["result"] != "pass"}


def test_a_sound_endpoint_passes_in_a_few_calls():
    with ScriptedEndpoint(sound) as endpoint:
        assert check(endpoint.url) == (0, {})
    assert len(endpoint.requests) == 9
    assert max(len(set(images(body))) for body in endpoint.requests) == 7


def history(body, input_tokens):
    return None if body.get("logprobs") else counting("Answer: 1", input_tokens)


counter = itertools.count()
DROPS, MAY_DROP = (1, {"seven images": "fail"}), (0, {"seven images": "warn"})
UNSEEN = ("no echo", "no truncation", "repeats itself", "logprobs", "scores differ")
FAULTS = {
    "capped": (
        lambda body: error(400, "At most 4 image(s) may be provided in one prompt.") if len(images(body)) > 4 else None,
        (1, {"seven images": "fail"}),
    ),
    "echoing": (
        lambda body: None if body.get("logprobs") else f"User: {last_text(body)}\nAssistant: Answer: 1",
        (0, {"no echo": "warn"}),
    ),
    "truncating": (
        lambda body: None if body.get("logprobs") else completion("The", finish_reason="length"),
        (1, {"no truncation": "fail"}),
    ),
    "blind": (lambda body: scoring(0.3) if body.get("logprobs") else None, (1, {"scores differ": "fail"})),
    "sampling": (lambda body: None if body.get("logprobs") else f"{next(counter)}", (0, {"repeats itself": "warn"})),
    "no logprobs": (lambda body: f"{brightness(images(body)[0]):.2f}", (0, {"logprobs": "warn"})),
    "keeps the last turn": (lambda body: history(body, tokens(body, slice(-1, None))), DROPS),
    "drops the first turn": (lambda body: history(body, tokens(body, slice(-5, None))), DROPS),
    "has a short context": (lambda body: history(body, min(tokens(body), 600)), DROPS),
    "counts nothing": (lambda body: history(body, None), MAY_DROP),
    "counts the same": (lambda body: history(body, 100), MAY_DROP),
    "counts only text": (lambda body: history(body, 30 * len(body["messages"])), MAY_DROP),
    "tiles a lone image": (lambda body: history(body, 1300) if len(images(body)) == 1 else None, (0, {})),
    "no finish reason": (
        lambda body: None if body.get("logprobs") else completion("Answer: 1", finish_reason=None),
        (0, {"no truncation": "warn"}),
    ),
    "only reasons": (
        lambda body: completion(None, reasoning_content="Answer: 1"),
        (1, {"replies": "fail"} | dict.fromkeys(UNSEEN, "warn")),
    ),
    "thinks until cut off": (
        lambda body: completion(None, finish_reason="length"),
        (1, dict.fromkeys(UNSEEN, "warn") | {"replies": "fail", "no truncation": "fail"}),
    ),
    "locked": (lambda body: error(401), (2, {"authorised": "fail"})),
}


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_is_found_alone_and_comes_with_its_fix(name):
    fault, expected = FAULTS[name]

    def reply(body):
        faulty = fault(body)
        if isinstance(faulty, str) or (isinstance(faulty, dict) and "total_tokens" in faulty["usage"]):
            return counting(faulty, tokens(body))
        return sound(body) if faulty is None else faulty

    with ScriptedEndpoint(reply) as endpoint:
        assert check(endpoint.url) == expected


@pytest.mark.parametrize(
    ("option", "reasoning", "expected"),
    [
        ("--thinking", "Hm.", (0, {})),
        ("--no-thinking", None, (0, {})),
        ("--no-thinking", "Hm.", (1, {"thinking": "fail"})),
        ("--thinking", None, (0, {"thinking": "warn"})),
    ],
)
def test_a_thinking_setting_must_be_obeyed(option, reasoning, expected):
    def reply(body):
        return sound(body) if body.get("logprobs") else counting(completion("1", reasoning=reasoning), tokens(body))

    with ScriptedEndpoint(reply) as endpoint:
        assert check(endpoint.url, option) == expected


def test_an_endpoint_that_is_down_is_bad_input():
    assert check(f"http://127.0.0.1:{free_port()}/v1") == (2, {"reachable": "fail"})


@pytest.mark.parametrize(("shift", "expected"), [(0, (0, {})), (0.01, (1, {"your scores": "fail"}))])
def test_the_vendors_own_scores_are_reproduced_or_not(tmp_path, shift, expected):
    lines = ["image,prob_effusion"]
    for seed in range(3):
        (tmp_path / f"{seed}.png").write_bytes(data := png_bytes(picture(seed)))
        lines.append(f"{seed}.png,{brightness(data) + shift * (seed == 2)}")
    (tmp_path / "scores.csv").write_text("\n".join(lines))
    with ScriptedEndpoint(sound) as endpoint:
        assert check(endpoint.url, "--scores", tmp_path / "scores.csv") == expected
