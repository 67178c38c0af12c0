"""`cxrgate check` as the way to write a REST model's config."""

import json

import pytest
import yaml

from support.commands import cxrgate, query
from support.pictures import decoded, picture, png_bytes
from support.vendor_api import VendorApi

PTX = "findings[?name=='ptx'].score | [0]"


def product(got):
    pixels = decoded(got.parts()[0][3])
    findings = [{"name": "ptx", "score": round(pixels.mean() / 2.55, 3)}, {"name": "eff", "score": 50}]
    return {"findings": findings, "model-info": {"version": "4.2"}, "rejection": None}


@pytest.fixture
def model(tmp_path):
    def model(api, **response):
        response = {"scores": {"Pneumothorax": PTX}, "scale": 100, "declined": "rejection.reason"} | response
        entry = {"backend": "rest", "endpoint": api.url, "response": response}
        (tmp_path / "gateway.yaml").write_text(yaml.safe_dump({"models": {"vendor": entry}}))
        return "--config", tmp_path / "gateway.yaml", "--model", "vendor"

    return model


@pytest.fixture
def images(tmp_path):
    for seed in range(3):
        (tmp_path / f"{seed}.png").write_bytes(png_bytes(picture(seed) // (seed + 1)))
    return tmp_path


def check(*arguments, status):
    rows = json.loads(cxrgate("check", *arguments, "--format", "json", status=status).out)
    return [f"{row['result']} {row['check']} {row['detail']}" for row in rows]


def test_it_shows_what_each_expression_found_and_the_reply_when_one_found_nothing(model):
    scores = {"Effusion": "findings[1].score", "Pneumothorax": "findings[?name=='pneumothorax'].score | [0]"}
    with VendorApi(product) as api:
        wrong = check(*model(api, scores=scores, version='"model-info".version'), status=1)
        right = check(*model(api), status=0)
    assert wrong[2:6] == [
        "pass expression response.declined: rejection.reason found nothing",
        'pass expression response.version: "model-info".version found "4.2"',
        "pass expression response.scores.Effusion: findings[1].score found 50",
        f"fail expression response.scores.Pneumothorax: {scores['Pneumothorax']} found nothing",
    ]
    assert wrong[6] == 'warn reply findings[].name: "ptx", "eff"'
    assert wrong[8] == 'warn reply "model-info".version: "4.2"'
    assert all(line.startswith("pass") for line in right)


def test_a_scale_that_is_too_small_fails_and_one_that_is_too_large_is_warned_of(model):
    with VendorApi(product) as api:
        *_, reply, failure = check(*model(api, scale=1), status=2)
    assert (reply.startswith("warn reply"), "set response.scale" in failure) == (True, True)
    with VendorApi(lambda got: {"p": product(got)["findings"][0]["score"] / 100}) as api:
        lines = check(*model(api, scores={"Mass": "p"}), status=0)
    assert "warn scale no score was above 1, though response.scale is 100" in lines


def test_a_product_that_declines_synthetic_pictures_is_checked_on_the_user_s_own(model, images):
    def choosy(got):
        return product(got) if decoded(got.parts()[0][3]).shape == (48, 64) else {"rejection": {"reason": "no chest"}}

    with VendorApi(choosy) as api:
        assert check(*model(api), status=0)[-1] == "warn declined 3 of 3 pictures: no chest"
        lines = check(*model(api), "--images", images, status=0)
        (images / "0.png").unlink()
        assert "fewer than 3 images" in cxrgate("check", *model(api), "--images", images, status=2).err
    assert [line.split()[:2] for line in lines[-2:]] == [["pass", "scores"], ["pass", "repeats"]]


def test_a_run_stores_the_scores_and_is_not_resumed_under_another_scale(model, images):
    (images / "labels.csv").write_text("image,Pneumothorax\n0.png,1\n1.png,0\n")
    run = ("run", "classify", images / "labels.csv", "--images", images, "--db", images / "r.duckdb", "--name", "r")
    with VendorApi(product) as api:
        cxrgate(*run, *model(api), status=0)
        cxrgate(*run, *model(api), status=0)
        assert "response.scale ('100', now '1000')" in cxrgate(*run, *model(api, scale=1000), status=2).err
    scores = [row["score"] for row in query(images / "r.duckdb", "SELECT score FROM scores ORDER BY case_id")]
    assert scores == pytest.approx([picture(0).mean() / 255, (picture(1) // 2).mean() / 255], abs=1e-5)
    assert len(api.posts) == 2
