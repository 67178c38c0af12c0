import pytest

from cxrgate_common.v1 import gateway_pb2 as pb
from support.endpoint import ScriptedEndpoint, completion, error, last_text
from support.gateway import classify, describe, gateway_for, noise_png

TOKENS, STATED = pb.SCORE_METHOD_TOKEN_PROBABILITY, pb.SCORE_METHOD_STATED_PROBABILITY
LIKELY_YES = completion("Yes", logprobs=[{"Yes": 0.75, "No": 0.25}])
ONLY_THE_CHOSEN_TOKEN = completion("Yes")
ONLY_THE_CHOSEN_TOKEN["choices"][0]["logprobs"] = {"content": [{"token": "Yes", "logprob": -0.3, "top_logprobs": []}]}


async def scored(reply, *labels, **config):
    with ScriptedEndpoint(reply if callable(reply) else lambda body: reply) as server:
        async with gateway_for(server.url, **config) as gateway:
            return await classify(gateway, *(labels or ["Edema"])), server


def value_of(score):
    return score.value if score.HasField("value") else None


def sure(*tokens):
    return [{token: 0.9, "other": 0.1} for token in tokens]


@pytest.mark.parametrize(
    ("text", "positions", "value"),
    [
        ("Yes", [{"Yes": 0.5, " yes": 0.2, "YES": 0.05, "No": 0.15, " no": 0.1}], 0.75),
        ("No", [{"▁No": 0.6, "ĠYes": 0.2, "Not": 0.1, "Nod": 0.1}], 0.25),
        ("No", [{"No": 0.95, "Yes": 0}], 0),
        ("**Yes**.", [*sure("**"), {"Yes": 0.8, "No": 0.2}, *sure("**.")], 0.8),
        ("Answer: No", [*sure("Answer", ":"), {" No": 0.7, " Yes": 0.3}], 0.3),
        ("Yes, no doubt", [{"Yes": 0.9, "No": 0.1}, *sure(",", " no", " doubt")], 0.9),
        ("<think>Yes</think>No", [*sure("<think>", "Yes", "</think>"), {"No": 0.9, "Yes": 0.1}], 0.1),
        ("No", [*sure("No", " wait", "</think>"), {"No": 0.6, "Yes": 0.4}, *sure("<|im_end|>")], 0.4),
        ("Yes — it is", [{"Yes": 0.6, "No": 0.4}, *sure(" ", "bytes:\\xe2\\x80", "bytes:\\x94", " it is")], 0.6),
        ("Perhaps", [{"Perhaps": 0.4, "Yes": 0.45, "No": 0.15}], 0.75),
        ("The lungs", [{"The": 0.9, "Yes": 0.06, "No": 0.04}, *sure(" lungs")], None),
        ("Yes", [{"Yes": 0.6}], None),
        ("Nodule", [{"No": 0.9, "Yes": 0.1}, *sure("dule")], None),
        ("I see no edema", sure("I", " see", " no", " edema"), None),
        ("<think>Yes", [*sure("<think>"), {"Yes": 0.9, "No": 0.1}], None),
    ],
)
async def test_the_score_is_the_share_of_yes_at_the_answers_first_word(text, positions, value):
    (score,) = (await scored(completion(text, logprobs=positions)))[0].scores
    assert value_of(score) == pytest.approx(value)
    assert (score.method, score.reply) == (TOKENS, text)
    assert score.outcome == (pb.OUTCOME_UNPARSED if value is None else pb.OUTCOME_ANSWERED)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *{"0.85": 0.85, " .5\n": 0.5, "0": 0, "1.": 1, "0,25": 0.25, "85%": 0.85, "**0.3**": 0.3}.items(),
        *{"Probability: 0.2": 0.2, "The probability is 0.7.": 0.7, "The heart is large.\n0.9": 0.9}.items(),
        ("<think>\n0.1\n</think>0.6", 0.6),
        *{"1e-3": 0.001, '{"probability": 0.2}': 0.2}.items(),
        *((text, None) for text in ("85", "-0.2", "120%", "Yes", "0.2 to 0.4", "0.2\n0.4", "nan", "1/2")),
        *((text, None) for text in ("There is 1 nodule.", "A ratio of 0.55", "1.\nEdema", "<think>\n0.1")),
    ],
)
async def test_a_stated_probability_is_read_only_where_it_stands_alone(text, value):
    response, server = await scored(text, score_method="stated_probability")
    assert (value_of(response.scores[0]), response.scores[0].method) == (pytest.approx(value), STATED)
    assert ["logprobs" in body for body in server.requests] == [False]


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (completion("0.8", finish_reason="length"), pb.OUTCOME_TRUNCATED),
        (completion(None, refusal="0.5"), pb.OUTCOME_REFUSED),
        (completion(""), pb.OUTCOME_EMPTY),
    ],
)
async def test_a_missing_score_stays_missing_with_its_reason(reply, outcome):
    (score,) = (await scored(reply))[0].scores
    assert (value_of(score), score.outcome) == (None, outcome)


async def test_a_reply_cut_after_its_first_word_still_has_a_score():
    (score,) = (await scored(completion("Yes", finish_reason="length", logprobs=[{"Yes": 0.5, "No": 0.5}])))[0].scores
    assert (score.value, score.outcome) == (pytest.approx(0.5), pb.OUTCOME_ANSWERED)


@pytest.mark.parametrize(
    ("without_logprobs", "wasted"),
    [
        (lambda: "Yes", 1),
        (lambda: ONLY_THE_CHOSEN_TOKEN, 1),
        (lambda: error(400, "logprobs are not supported"), 3),
        (lambda: error(403, "You are not allowed to request logprobs from this model"), 3),
    ],
)
async def test_a_server_without_logprobs_is_asked_for_a_number_from_then_on(without_logprobs, wasted):
    def reply(body):
        return without_logprobs() if "logprobs" in body else "0.4" if "probability" in last_text(body) else "Yes"

    with ScriptedEndpoint(reply) as server:
        async with gateway_for(server.url) as gateway:
            before = await describe(gateway)
            response = await classify(gateway, "Edema", "Mass")
            assert await describe(gateway) == before
    assert [(score.value, score.method) for score in response.scores] == [(0.4, STATED)] * 2
    assert len(server.requests) == 2 + wasted


async def test_a_server_that_lists_only_five_tokens_still_scores_by_them():
    response, _ = await scored(lambda body: LIKELY_YES if body["top_logprobs"] <= 5 else error(400, "top_logprobs > 5"))
    assert (response.scores[0].value, response.scores[0].method) == (pytest.approx(0.75), TOKENS)


@pytest.mark.parametrize(
    "script",
    [
        [LIKELY_YES, "Yes", LIKELY_YES],
        [completion(None, refusal="No."), completion(""), LIKELY_YES],
    ],
)
async def test_one_odd_reply_does_not_change_the_method(script):
    replies = iter(script)
    response, _ = await scored(lambda body: next(replies), "A", "B", "C")
    assert [score.method for score in response.scores] == [TOKENS] * 3
    assert [value_of(score) for score in response.scores[1:]] == [None, pytest.approx(0.75)]


async def test_demanding_token_probabilities_of_a_server_without_them_stops_the_run():
    response, _ = await scored("Yes", score_method="token_probability")
    assert (response.failure.kind, list(response.scores)) == (pb.FAILURE_KIND_MISCONFIGURED, [])


async def test_each_finding_is_one_question_after_the_same_image():
    prices = {"input": 1, "output": 0}
    findings = [pb.Finding(label="Pleural_Thickening"), pb.Finding(label="PTX", prompt_name="a pneumothorax")]
    request = pb.ClassifyRequest(model="m", image=pb.Image(data=noise_png()), findings=findings)
    with ScriptedEndpoint(lambda body: LIKELY_YES) as server:
        async with gateway_for(server.url, usd_per_million_tokens=prices) as gateway:
            call = (await gateway.classify(request)).call
    first, second = (body["messages"][0]["content"] for body in server.requests)
    assert (first[0]["type"], first[0]) == ("image_url", second[0])
    assert "show Pleural Thickening?" in first[1]["text"]
    assert "show a pneumothorax?" in second[1]["text"]
    assert (call.input_tokens, call.cost_usd, call.model_version) == (200, pytest.approx(0.0002), "scripted")


@pytest.mark.parametrize("label", ["No Finding", "no_finding", "Normal"])
async def test_normal_is_asked_without_a_double_negative(label):
    reply = completion("No abnormality", logprobs=[{"No": 0.9, "Yes": 0.1}, *sure(" abnormality")])
    response, server = await scored(reply, label)
    assert last_text(server.requests[0]).startswith("Is this chest X-ray normal?")
    assert value_of(response.scores[0]) is None


async def test_one_failed_question_fails_the_image():
    response, _ = await scored(lambda body: error(400) if "Mass" in last_text(body) else LIKELY_YES, "Edema", "Mass")
    assert (response.failure.kind, list(response.scores)) == (pb.FAILURE_KIND_REJECTED, [])


async def test_an_unreadable_image_and_a_call_that_the_model_lacks_fail_in_band():
    with ScriptedEndpoint() as server:
        async with gateway_for(server.url) as gateway:
            assert (await classify(gateway, "Edema", image=b"text")).failure.kind == pb.FAILURE_KIND_BAD_IMAGE
            assert (await gateway.segment(pb.SegmentRequest(model="m"))).failure.kind == pb.FAILURE_KIND_MISCONFIGURED
