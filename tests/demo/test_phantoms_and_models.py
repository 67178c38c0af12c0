import base64
import csv
import math
from collections import defaultdict

import httpx
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from cxrgate.builder.build import build_benchmark
from cxrgate.demo.models import MODELS, Conversation
from cxrgate.demo.phantoms import HOME_SITE, OTHER_SITE, PREVALENCE, SIZE, write_phantoms
from cxrgate.demo.server import serving
from cxrgate_common.imaging import encode_png
from cxrgate_gateway.scoring import SHOWS, YES_OR_NO
from support.built import digests, entries, requests_of


@pytest.fixture(scope="module")
def phantoms(tmp_path_factory):
    return write_phantoms(tmp_path_factory.mktemp("phantoms"), patients=200, seed=0, cases=30)


@pytest.fixture(scope="module")
def rows(phantoms):
    with phantoms.labels.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def client():
    with serving() as url, httpx.Client(base_url=url, trust_env=False) as client:
        yield client


def question(finding):
    return YES_OR_NO.format(question=SHOWS.format(finding=finding))


def ask(client, model, text, image):
    url = f"data:image/png;base64,{base64.b64encode(image).decode()}"
    content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": text}]
    body = {"model": model, "messages": [{"role": "user", "content": content}], "logprobs": True}
    return client.post("/chat/completions", json=body)


def auroc(phantoms, rows, model, finding):
    chats = [Conversation([question(finding)], [(phantoms.images / row["image"]).read_bytes()]) for row in rows]
    return roc_auc_score([int(row[finding]) for row in rows], [MODELS[model](chat).yes for chat in chats])


def test_prevalence_has_a_head_a_middle_and_a_tail(rows):
    shares = [np.mean([int(row[finding]) for row in rows]) for finding in PREVALENCE]
    assert np.digitize(shares, [1e-9, 0.01, 0.1]).tolist() == [3, 3, 3, 2, 2, 1]


def test_the_seed_decides_every_byte(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        write_phantoms(tmp_path / name, patients=6, seed=seed)
    assert digests(tmp_path / "a") == digests(tmp_path / "b") != digests(tmp_path / "c")


def test_the_baseline_does_worse_at_the_second_site(phantoms, rows):
    home, other = (
        np.mean([auroc(phantoms, [r for r in rows if r["site"] == site], "baseline", f) for f in list(PREVALENCE)[:5]])
        for site in (HOME_SITE, OTHER_SITE)
    )
    assert home > 0.95
    assert 0.7 < other < home - 0.05


def test_the_second_version_loses_nodules_and_the_blind_model_sees_nothing(phantoms, rows):
    assert auroc(phantoms, rows, "baseline-v2", "Nodule") < auroc(phantoms, rows, "baseline", "Nodule") - 0.2
    assert auroc(phantoms, rows, "blind", "Effusion") == 0.5


def test_the_baseline_detects_better_than_it_outlines_and_beats_the_blind_model(phantoms, client, tmp_path):
    build_benchmark(phantoms.cases, tmp_path, size=SIZE)
    right = defaultdict(list)
    for key, entry in entries(tmp_path).items():
        for step, request, expected in requests_of(tmp_path, key, entry):
            for model in ("baseline", "blind"):
                [choice] = client.post("/chat/completions", json=request | {"model": model}).json()["choices"]
                right[model, step == "detection"].append(choice["message"]["content"] == expected)
    share = {key: np.mean(values) for key, values in right.items()}
    assert share["baseline", True] > share["baseline", False] > share["blind", False] + 0.15
    assert share["blind", True] == pytest.approx(2 / 3)


def test_options_are_followed_by_content(phantoms, rows):
    image = (phantoms.images / rows[0]["image"]).read_bytes()
    text = "Does this chest radiograph show effusion?\n\nOptions:\n(1) {}\n(2) {}"
    for model in MODELS.values():
        replies = {model(Conversation([text.format(*order)], [image])).text for order in (("Yes", "No"), ("No", "Yes"))}
        assert replies == {"Answer: 1", "Answer: 2"}


@pytest.mark.parametrize("level", [0, 128, 255])
def test_even_a_blank_picture_gets_yes_and_no_logprobs(client, level):
    image = encode_png(np.full((40, 30), level, np.uint8))
    for finding in PREVALENCE:
        [choice] = ask(client, "baseline", question(finding), image).json()["choices"]
        [position] = choice["logprobs"]["content"]
        assert position["token"] == choice["message"]["content"]
        assert sum(math.exp(each["logprob"]) for each in position["top_logprobs"]) == pytest.approx(1)


def test_bad_requests_are_refused_as_a_real_server_would(client):
    listed = [model["id"] for model in client.get("/models").json()["data"]]
    assert listed == ["baseline", "baseline-v2", "blind", "mirrored"]
    assert ask(client, "nobody", question("Nodule"), b"").status_code == 404
    assert ask(client, "baseline", question("Nodule"), b"no picture").status_code == 400
    assert client.post("/chat/completions", content=b"{").status_code == 400


def test_the_server_stops_with_its_block():
    with serving() as url:
        assert httpx.get(f"{url}/models", trust_env=False).is_success
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"{url}/models", trust_env=False)
