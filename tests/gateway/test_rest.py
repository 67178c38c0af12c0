"""`backend: rest`: what is sent, and how a reply is read."""

import base64
import ssl
import tracemalloc
from contextlib import asynccontextmanager

import pytest
import trustme
from aiohttp import web
from numpy.testing import assert_array_equal

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.config import load_config
from cxrgate_gateway.errors import ConfigError
from support.gateway import classify, describe, gateway_for, noise_png
from support.pictures import decoded, dicom_bytes, image_bytes, picture, png_bytes
from support.vendor_api import VendorApi

RESPONSE = {
    "scores": {"Pneumothorax": "findings[?name=='ptx'].score | [0]"},
    "scale": 100,
    "declined": "rejection.reason",
}
FRONTAL, LATERAL, UNKNOWN = pb.VIEW_FRONTAL, pb.VIEW_LATERAL, pb.VIEW_UNSPECIFIED


def found(score=25):
    return {"findings": [{"name": "eff", "score": 90}, {"name": "ptx", "score": score}], "rejection": None}


@asynccontextmanager
async def vendor(reply=None, response=None, path="", **keys):
    with VendorApi(reply if callable(reply) else lambda _: reply or found()) as api:
        async with gateway_for(api.url + path, backend="rest", response=RESPONSE | (response or {}), **keys) as gateway:
            yield gateway, api


async def study(gateway, *views, images=None):
    first, *others = (
        pb.Image(data=images[place] if images else png_bytes(picture(place)), view=view)
        for place, view in enumerate(views)
    )
    findings = [pb.Finding(label="Pneumothorax")]
    return await gateway.classify(pb.ClassifyRequest(model="m", image=first, other_images=others, findings=findings))


def which(data):
    return next(seed for seed in range(4) if (decoded(data) == picture(seed)).all())


async def test_a_form_carries_the_pixels_and_the_score_is_scaled():
    request = {"image": "multipart", "field": "file", "extra": {"mode": "chest", "heatmap": False}}
    async with vendor(request=request) as (gateway, api):
        model = await describe(gateway)
        response = await classify(gateway, "pneumothorax", "Mass", image=png_bytes())
    assert (model.labels, model.capabilities, model.takes_studies) == (
        ["Pneumothorax"],
        [pb.CAPABILITY_CLASSIFY],
        False,
    )
    assert [(each.outcome, each.HasField("value"), each.value) for each in response.scores] == [
        (pb.OUTCOME_ANSWERED, True, 0.25),
        (pb.OUTCOME_UNSPECIFIED, False, 0),
    ]
    mode, heatmap, file = api.posts[0].parts()
    assert (mode[::3], heatmap[::3]) == (("mode", b"chest"), ("heatmap", b"false"))
    assert (file[:3], which(file[3])) == (("file", "image1.png", "image/png"), 0)


@pytest.mark.parametrize(
    ("format", "start"), [("png", b"\x89PNG"), ("jpeg", b"\xff\xd8"), ("dicom", b"\0" * 128 + b"DICM")]
)
async def test_a_raw_body_has_the_format_asked_for_whatever_the_file_s(format, start):
    files = [png_bytes(), image_bytes(picture(), "JPEG", comment="Doe"), dicom_bytes(PatientName="Doe")]
    async with vendor(request={"image": "raw", "format": format}) as (gateway, api):
        for file in files:
            assert (await classify(gateway, "Pneumothorax", image=file)).scores[0].value == 0.25
    assert [(post.body.startswith(start), b"Doe" in post.body) for post in api.posts] == [(True, False)] * 3
    assert all(post.headers["content-type"].endswith(f"/{format}") for post in api.posts)


async def test_base64_goes_at_its_path_among_the_rest_of_the_json():
    request = {"image": "base64", "field": "instances[].image.b64", "extra": {"instances": [{"kind": "cxr"}], "v": 2}}
    async with vendor(request=request) as (gateway, api):
        await classify(gateway, "Pneumothorax", image=png_bytes())
    body = api.posts[0].json()
    assert_array_equal(decoded(base64.b64decode(body["instances"][0]["image"].pop("b64"))), picture())
    assert body == {"instances": [{"kind": "cxr", "image": {}}], "v": 2}


async def test_a_data_url_is_shrunk_as_the_config_says():
    async with vendor(request={"image": "data_url", "field": "image"}, image_max_side=32) as (gateway, api):
        await classify(gateway, "Pneumothorax", image=png_bytes())
    prefix, text = api.posts[0].json()["image"].split(",")
    assert (prefix, decoded(base64.b64decode(text)).shape) == ("data:image/png;base64", (24, 32))


async def test_a_study_goes_in_one_call_with_its_frontal_first():
    async with vendor(request={"study": True}) as (gateway, api):
        assert (await describe(gateway)).takes_studies
        assert (await study(gateway, LATERAL, FRONTAL, UNKNOWN)).scores[0].value == 0.25
    (post,) = api.posts
    assert [(part[0], which(part[3])) for part in post.parts()] == [("file", 1), ("file", 2), ("file", 0)]
    async with vendor(request={"image": "base64", "field": "images[]", "study": True}) as (gateway, api):
        await study(gateway, LATERAL, FRONTAL)
    assert [which(base64.b64decode(text)) for text in api.posts[0].json()["images"]] == [1, 0]


async def test_each_view_has_its_own_field():
    async with vendor(request={"field": "pa", "lateral_field": "lat"}) as (gateway, api):
        await study(gateway, LATERAL)
        crowded = await study(gateway, LATERAL, FRONTAL, FRONTAL)
        unknown = await study(gateway, UNKNOWN, UNKNOWN)
        broken = await study(gateway, LATERAL, FRONTAL, images=[b"text", png_bytes()])
    assert [[(part[0], which(part[3])) for part in post.parts()] for post in api.posts] == [
        [("lat", 0)],
        [("pa", 1), ("lat", 0)],
    ]
    assert "several frontal images" in crowded.call.warnings[0]
    assert (unknown.failure.kind, "no known view" in unknown.failure.message) == (pb.FAILURE_KIND_REJECTED, True)
    assert (broken.failure.kind, broken.failure.image) == (pb.FAILURE_KIND_BAD_IMAGE, 0)


async def test_a_product_for_single_images_is_sent_no_study():
    async with vendor() as (gateway, api):
        assert "one image at a time" in (await study(gateway, FRONTAL, LATERAL)).failure.message
    assert not api.posts


@pytest.mark.parametrize(
    ("score", "said"),
    [
        (100.5, "found 100.5, which is not from 0 to 100; set response.scale"),
        (-1, "found -1, which is not from 0 to 100"),
        (10**30, "which is not from 0 to 100"),
        (True, "found true, which is not a number"),
        (False, "found false, which is not a number"),
        ("25", "to_number()"),
        ([25], "`| [0]`"),
        ([], "found [], which is not a number"),
        ({"value": 25}, "add the key"),
    ],
    ids=lambda value: str(value)[:12],
)
async def test_what_is_no_score_stops_the_run(score, said):
    async with vendor(found(score)) as (gateway, _):
        response = await classify(gateway, "Pneumothorax")
    assert (response.failure.kind, list(response.scores)) == (pb.FAILURE_KIND_MISCONFIGURED, [])
    assert "response.scores.Pneumothorax" in response.failure.message
    assert said in response.failure.message


async def test_null_is_no_score_zero_is_one_and_nan_fails_the_image():
    scores = iter([None, 0, 100.00001, float("nan")])
    async with vendor(lambda _: found(next(scores))) as (gateway, _):
        null, zero, full, nan = [await classify(gateway, "Pneumothorax") for _ in range(4)]
    assert (null.scores[0].outcome, null.scores[0].HasField("value")) == (pb.OUTCOME_UNPARSED, False)
    assert null.call.warnings == ["response.scores.Pneumothorax found nothing, so that class has no score."]
    assert (zero.scores[0].HasField("value"), zero.scores[0].value, full.scores[0].value) == (True, 0, 1)
    assert nan.failure.kind == pb.FAILURE_KIND_REJECTED


async def test_the_scale_and_the_version_are_read_from_the_reply():
    replies = iter([{"out_of": 50, "model": "f" * 64}, {"out_of": 50}, {"out_of": 0}, {"out_of": 50, "model": [1]}])
    async with vendor(lambda _: found() | next(replies), {"scale": "out_of", "version": "model"}) as (gateway, _):
        whole, unversioned, no_scale, listed = [await classify(gateway, "Pneumothorax") for _ in range(4)]
    assert (whole.scores[0].value, whole.call.model_version, whole.call.warnings) == (0.5, "f" * 64, [])
    assert "response.version found nothing" in unversioned.call.warnings[0]
    assert "response.scale found 0" in no_scale.failure.message
    assert "response.version found [1]" in listed.failure.message


@pytest.mark.parametrize("status", [200, 422])
async def test_a_refusal_is_an_outcome_with_its_reason_and_no_score(status):
    reply = found() | {"rejection": {"reason": "Not a chest"}}
    async with vendor(lambda _: web.json_response(reply, status=status)) as (gateway, _):
        response = await classify(gateway, "Pneumothorax", "Mass")
    assert response.declined == "Not a chest"
    assert [(each.outcome, each.HasField("value")) for each in response.scores] == [(pb.OUTCOME_DECLINED, False)] * 2


@pytest.mark.parametrize(
    ("status", "kind", "attempts"),
    [
        (401, "UNAUTHORIZED", 1),
        (404, "MISCONFIGURED", 1),
        (307, "MISCONFIGURED", 1),
        (429, "RETRIES_EXHAUSTED", 3),
        (500, "RETRIES_EXHAUSTED", 3),
    ],
)
async def test_a_fault_is_never_taken_for_a_refusal(status, kind, attempts):
    def reply(_):
        return web.json_response({"rejection": {"reason": "no"}}, status=status, headers={"location": "/elsewhere"})

    async with vendor(reply, max_attempts=3) as (gateway, api):
        response = await classify(gateway, "Pneumothorax")
    assert (pb.FailureKind.Name(response.failure.kind), len(api.requests)) == (f"FAILURE_KIND_{kind}", attempts)
    assert "chat" not in response.failure.message


async def test_other_replies_without_scores_name_their_cause():
    replies = iter(
        [
            web.json_response({"detail": [{"loc": ["body", "image"], "msg": "Field required"}]}, status=422),
            web.json_response({"id": 1}, status=202),
            {"error": "out of memory"},
            web.Response(text="<html>Sign in</html>"),
            {"findings": 3},
        ]
    )
    response = {"failed": "error", "scores": {"Pneumothorax": "max(findings)"}}
    async with vendor(lambda _: next(replies), response, max_attempts=1) as (gateway, _):
        for said in ("body.image: Field required", "add `poll`", "out of memory", "JSON (Sign in)", "cannot be evalu"):
            assert said in (await classify(gateway, "Pneumothorax")).failure.message


async def test_tls_and_the_key_are_the_gateway_s_and_the_key_stays_out_of_what_is_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("VENDOR_KEY", "s3cret-s3cret-s3cret")
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    keys = {"backend": "rest", "response": RESPONSE, "headers": {"x-api-key": {"env": "VENDOR_KEY"}}}
    with VendorApi(
        lambda got: {"rejection": {"reason": f"for {got.headers['x-api-key']}"}}, ssl_context=context
    ) as api:
        async with gateway_for(api.url, **keys) as gateway:
            assert "is not trusted" in (await describe(gateway)).failure.message
        async with gateway_for(api.url, **keys, ca_file=tmp_path / "ca.pem") as gateway:
            assert (await classify(gateway, "Pneumothorax")).declined == "for [secret]"


async def test_the_path_and_query_are_sent_as_written():
    async with vendor(path="/?model=2") as (gateway, api):
        await classify(gateway, "Pneumothorax")
    assert api.posts[0].path == "/predict/?model=2"


async def test_every_key_that_can_change_an_answer_is_a_setting_and_no_other_is():
    with VendorApi() as api:

        async def settings(query="", response=None, **keys):
            async with gateway_for(
                api.url + query, backend="rest", response=RESPONSE | (response or {}), **keys
            ) as gateway:
                return frozenset((each.name, each.value) for each in (await describe(gateway)).settings)

        requests = [{"image": "raw"}, {"format": "jpeg"}, {"field": "f"}, {"study": True}, {"lateral_field": "l"}]
        requests += [{"extra": {"a": 0}}, {"extra": {"a": False}}, {"format": "dicom"}]
        requests += [{"format": "dicom", "view_position": "PA"}]
        responses = [{"scale": 1}, {"scale": "a"}, {"scores": {"Pneumothorax": "a"}}]
        responses += [{key: "a"} for key in ("version", "declined", "failed")]
        changes = [{"request": each} for each in requests] + [{"response": each} for each in responses]
        changes += [{"poll": {"done": "a", **each}} for each in ({}, {"url": "b"}, {"result": "b"})]
        changes += [{"query": "?cut=0.4"}, {"query": "?cut=0.5"}, {"headers": {"x-model": "b"}}, {"image_max_side": 99}]
        assert len({await settings(**change) for change in [{}, *changes]}) == len(changes) + 1
        harmless = {"query": "?api_key=k", "headers": {"x-auth": "k"}, "max_attempts": 2, "timeout_seconds": 5}
        assert await settings(**harmless) == await settings()
        assert "hunter2" not in repr(await settings("?a=hunter2&hunter2", headers={"x-b": "hunter2"}))


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("", "response is missing"),
        ("response: {scores: {}}", "response.scores must give each class a name"),
        ("response: {scores: {Mass: 'a[?b'}}", "response.scores.Mass is not a JMESPath expression"),
        ("response: {scores: {Mass: a, mass: b}}", "names one class twice"),
        ("response: {scores: {Mass: a}, scale: 0}", "response.scale must be the highest possible score"),
        ("response: {scores: {Mass: a}, scale: true}", "response.scale "),
        ("response: {scores: {Mass: a}, decline: b}", "did you mean declined?"),
        ("request: {image: raw, study: true}", "sends one file alone"),
        ("request: {image: base64, study: true}", "write field as images[]"),
        ("request: {image: base64, field: 'a[0]'}", "must give each field as a path"),
        ("request: {image: base64, field: a.b, extra: {a: 1}}", "puts an image where extra"),
        ("request: {field: a, extra: {a: 1}}", "names one field twice"),
        ("request: {view_position: PA}", "only for format: dicom"),
        ("request: {format: dicom}, image_max_side: 512", "DICOM is sent at full size"),
        ("poll: {url: '/jobs/{id', done: a}", "poll.url must be a path such as"),
    ],
)
def test_a_faulty_config_names_its_key(tmp_path, keys, said):
    keys += ", response: {scores: {Mass: a}}" * (keys[:4] in ("requ", "poll"))
    (tmp_path / "c.yaml").write_text(f"models: {{m: {{backend: rest, endpoint: 'http://127.0.0.1:1/p', {keys}}}}}")
    with pytest.raises(ConfigError) as caught:
        load_config(tmp_path / "c.yaml")
    assert said in str(caught.value)


async def test_a_finished_call_keeps_none_of_its_upload():
    image = noise_png(1000, compress_level=0)
    async with vendor() as (gateway, api):
        await classify(gateway, "Pneumothorax", image=image)
        tracemalloc.start()
        try:
            for _ in range(20):
                assert (await classify(gateway, "Pneumothorax", image=image)).scores[0].value == 0.25
            api.requests.clear()
            held, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert held < 5 * len(image)
