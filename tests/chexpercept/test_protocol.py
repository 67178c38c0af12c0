import json

import pytest

from support.bundles import Bundle, asked, run_arguments, texts
from support.commands import cxrgate, query
from support.endpoint import ScriptedEndpoint, completion

REQUIRED = "effusion_revision_required_0"
WRONG = {
    "detection": "Answer: 2",
    "contraction": "Answer: 1",
    "revision_result": "no idea",
    "distribution": "Answer: 3",
}


def play(tmp_path, bundle, model, *options):
    with ScriptedEndpoint(model) as endpoint:
        ran = cxrgate(*run_arguments(bundle, endpoint, tmp_path / "db", "--name", "r", *options), status=0)
    return {asked(body): body for body in endpoint.requests}, endpoint, ran


def test_the_truth_decides_the_path_and_no_file_name_is_sent(tmp_path):
    bundle = Bundle(tmp_path, lesions=("effusion", "cardiomegaly"))
    requests, endpoint, _ = play(tmp_path, bundle, bundle.model(otherwise="Answer: 2"))
    assert sorted(requests) == sorted(bundle.truth)
    assert len(requests) == len(endpoint.requests) == 9 + 6 + 1 + 5 + 2 + 1
    last = requests[f"{REQUIRED}/comparison"]["messages"]
    kinds = [[part["type"] for part in m["content"]] for m in last if isinstance(m["content"], list)]
    assert [parts for parts in kinds if len(parts) > 1] == [["text", "image_url"]] * 3 + [["text"] + ["image_url"] * 4]
    assert not any(b"mask_answer" in raw or b".png" in raw for raw in endpoint.raw)


def test_the_implicit_oracle_replaces_only_wrong_replies_and_only_from_its_checkpoint(tmp_path):
    bundle = Bundle(tmp_path, paths=["revision_required"])
    requests, *_ = play(tmp_path, bundle, bundle.model(WRONG | {"expansion": "Answer: 3"}))
    assert texts(requests[f"{REQUIRED}/contraction"], "assistant") == ["Answer: 1", "So.\nAnswer: 1", "Answer: 3"]
    assert texts(requests[f"{REQUIRED}/location"], "assistant")[2:] == [
        "Answer: 1,2",
        "Answer: 3",
        "Answer: 1",
        "Answer: 3",
    ]
    assert query(tmp_path / "db", "SELECT reply FROM responses WHERE step = 'revision_result'") == [
        {"reply": "no idea"}
    ]


def test_the_explicit_oracle_uses_the_users_wording_and_the_run_records_it(tmp_path):
    bundle = Bundle(tmp_path, paths=["revision_required"])
    hints = {"detection": "It is {lesion}.", "revision_points": "Grow {expansion}; shrink {contraction_text}."}
    (tmp_path / "w.yaml").write_text(json.dumps({"system": "Be brief.", "hints": hints}))
    requests, _, ran = play(
        tmp_path, bundle, bundle.model(WRONG), "--oracle", "explicit", "--wording", tmp_path / "w.yaml"
    )
    last = requests[f"{REQUIRED}/comparison"]
    assert texts(last, "system") == ["Be brief."]
    openings = [text.split("Which?")[0] for text in texts(last, "user")]
    assert openings[:5] == ["", "It is effusion.\n\n", "Points are drawn.\n\n", "", "Grow 1,2; shrink None.\n\n"]
    assert "1st mask" in openings[5]
    assert texts(last, "assistant")[0] == "Answer: 2"
    (run,) = query(tmp_path / "db", "FROM runs")
    assert run["settings"]["system_message"] == "Be brief."
    assert run["settings"]["wording"] != "cxrgate"
    assert "cxrgate's own" not in ran.out


def test_with_no_oracle_nothing_changes_and_the_summary_says_so(tmp_path):
    bundle = Bundle(tmp_path, paths=["revision_required"])
    requests, _, ran = play(tmp_path, bundle, bundle.model(otherwise=""), "--oracle", "none")
    assert texts(requests[f"{REQUIRED}/comparison"], "assistant") == [""] * 8
    assert "not oracle-passed in the paper's sense" in ran.out


def test_generation_settings_are_sent_and_recorded(tmp_path):
    bundle = Bundle(tmp_path, paths=["lesion_free"])
    options = ("--temperature", "1", "--max-tokens", "50", "--no-thinking", "--extra-body", '{"top_p": 0.5}')
    _, endpoint, _ = play(tmp_path, bundle, bundle.model(), *options)
    (body,) = endpoint.requests
    assert (body["temperature"], body["max_tokens"], body["top_p"]) == (1, 50, 0.5)
    assert body["chat_template_kwargs"] == {"enable_thinking": False}
    (run,) = query(tmp_path / "db", "FROM runs")
    recorded = {"temperature": "1.0", "max_tokens": "50", "thinking": "False", "extra_body": '{"top_p":0.5}'}
    assert recorded.items() <= run["settings"].items()


@pytest.mark.parametrize(
    ("parser", "expected"),
    [
        ("careful", ["answered", "unparsed", "empty", "refused", "refused", "filtered", "truncated"]),
        ("published", ["answered", "answered", "empty", "answered", "refused", "filtered", "answered"]),
    ],
)
def test_each_response_has_one_outcome(tmp_path, parser, expected):
    bundle = Bundle(tmp_path, paths=["lesion_free"], copies=7)
    replies = [
        "Answer: 2",
        "A 2 cm shadow, hard to say.",
        "",
        "I cannot read images. Please see a doctor within 1 week.",
        completion(None, refusal="Not that."),
        completion(None, finish_reason="content_filter"),
        completion("Answer: 2 because", finish_reason="length"),
    ]
    _, _, ran = play(tmp_path, bundle, bundle.model(dict(zip(bundle.truth, replies, strict=True))), "--parser", parser)
    rows = query(tmp_path / "db", "SELECT outcome, correct FROM responses ORDER BY case_id")
    assert [row["outcome"] for row in rows] == expected
    right = 1 if parser == "careful" else 3
    assert sum(row["correct"] for row in rows) == right
    (stage,) = query(tmp_path / "db", "FROM stage_metrics")
    assert (stage["n"], stage["end_to_end"], stage["empty"]) == (7, right / 7, 1)
    assert query(tmp_path / "db", "SELECT disagreements FROM parser_agreement") == [{"disagreements": 3}]
    assert "--max-tokens" in ran.err
