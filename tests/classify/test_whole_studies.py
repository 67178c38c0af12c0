"""A study goes to a model in one call if it takes that, and otherwise an image at a time."""

import base64
import json

import duckdb
import numpy as np
import pytest

from cxrgate.audit.probes import Reruns
from cxrgate.options import Model
from cxrgate.runs.summary import caveats
from cxrgate.store import Store, find_run
from cxrgate_common.v1.gateway_pb2 import VIEW_FRONTAL, VIEW_LATERAL, VIEW_UNSPECIFIED
from support.classifying import Workspace, serving
from support.declining import OVEREXPOSED, Declining
from support.endpoint import ScriptedEndpoint
from support.pictures import decoded, dicom_bytes

LABELS = "image,study,view,Mass\na2.png,a,LL,1\na1.png,a,PA,1\nb1.png,b,AP,0\nb2.png,b,LATERAL,0\nc1.png,c,,0\n"
LEVELS = {"a1.png": 180, "a2.png": OVEREXPOSED, "b1.png": 120, "b2.png": OVEREXPOSED, "c1.png": 20}


def run(space, model, *options, status=0):
    with serving(model) as address:
        arguments = "labels.csv", "--images", "images", "--by-study", "--gateway", address, "--model", "m"
        return space.command("run", "classify", *arguments, *options, status=status)


@pytest.fixture
def studies(work):
    work.images(LEVELS)
    work.write("labels.csv", LABELS)
    return work


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("whole"))
    work.images(LEVELS)
    work.write("labels.csv", LABELS)
    work.model = Declining(takes_studies=True)
    run(work, work.model, "--name", "r")
    return work


def test_a_study_is_one_call_with_its_frontal_image_first(studies, whole):
    studies.db.write_bytes(whole.db.read_bytes())
    model = whole.model
    assert sorted(model.calls) == [
        [(20, VIEW_UNSPECIFIED)],
        [(120, VIEW_FRONTAL), (OVEREXPOSED, VIEW_LATERAL)],
        [(180, VIEW_FRONTAL), (OVEREXPOSED, VIEW_LATERAL)],
    ]
    assert studies.scores() == [("a", "Mass", 1, 0.9), ("b", "Mass", 0, 0.6), ("c", "Mass", 0, 0.1)]
    assert studies.sql("SELECT calls, settings['study_calls'] FROM call_metrics JOIN runs USING (run)") == [
        (3, "whole")
    ]

    assert "made no calls" in run(studies, model, "--name", "r").err
    assert "study_calls ('whole', now unset)" in run(studies, Declining(), "--name", "r", status=2).err
    studies.write("labels.csv", LABELS.replace("a,LL", "a,pa").replace("a,PA", "a,LL").replace("a,pa", "a,PA"))
    assert "image_views" in run(studies, model, "--name", "r", status=2).err
    studies.write("labels.csv", LABELS)
    studies.images({"a2.png": 10})
    assert "the image data of case a" in run(studies, model, "--name", "r", status=2).err


def test_an_audit_changes_every_image_of_the_study(studies, whole):
    studies.db.write_bytes(whole.db.read_bytes())
    with serving(model := Declining(takes_studies=True)) as address:
        with Store(studies.db).reading() as connection:
            reruns = Reruns(studies.db, find_run(connection, "r"), Model(name="m", gateway=address), 0, 1)
        reruns.connect(3)
        reruns.rerun("blank", 3, run_has_grown=False)
    blanked = [call for call in model.calls if len(call) == 2 and call[1][0] != OVEREXPOSED]
    assert [[view for _, view in call] for call in blanked] == [[VIEW_FRONTAL, VIEW_LATERAL]] * 2
    assert all(call[0][0] == call[1][0] for call in blanked)


def test_a_header_gives_the_view_that_no_column_does_and_a_study_with_too_many_images_fails_alone(work):
    for name, view in ("x", "LL"), ("y", "PA"):
        work.write(f"images/{name}.dcm", dicom_bytes(np.zeros((8, 8), np.uint16), ViewPosition=view))
    work.images({f"{at}.png": 20 for at in range(17)})
    work.write("labels.csv", "image,study,Mass\nx,a,1\ny,a,1\n" + "".join(f"{at}.png,b,0\n" for at in range(17)))
    assert (
        "has 17 images, and one call takes at most 16"
        in run(work, model := Declining(takes_studies=True), status=3).err
    )
    assert [[view for _, view in call] for call in model.calls] == [[VIEW_FRONTAL, VIEW_LATERAL]]
    assert work.sql("SELECT completed, failed FROM runs") == [(1, 1)]


def test_a_frontal_only_product_is_pointed_to_views_in_the_run_and_the_gate(studies):
    advice = "2 of the 2 studies with a lateral image have no score"
    assert advice in run(studies, model := Declining(), "--name", "all").out
    # An image that is sent alone says that it is lateral.
    frontals = [[(level, VIEW_UNSPECIFIED)] for level in (20, 120, 180)]
    assert sorted(model.calls) == [*frontals, *[[(OVEREXPOSED, VIEW_LATERAL)]] * 2]
    studies.write("policy.yaml", "require: [{metric: auroc, class: Mass, at_least: 0.5}]")
    verdict = " ".join(studies.command("gate", "policy.yaml", "all", status=3).out.split())
    assert advice in verdict
    assert "--views FRONTAL" in verdict

    assert advice not in run(studies, Declining(), "--name", "frontal", "--views", "FRONTAL").out
    assert studies.sql("SELECT coverage FROM class_metrics WHERE run = 'frontal'") == [(1,)]


def test_the_advice_needs_no_column_of_views(studies):
    studies.write("labels.csv", "image,study,Mass\na2.png,a,1\na1.png,a,1\nc1.png,c,0\n")
    assert "1 of the 1 studies with several images have no score" in run(studies, Declining()).out


def test_a_vendors_api_takes_studies_and_declines_one_and_a_scale_that_it_does_not_use_is_named(studies):
    def reply(body):
        level = float(np.mean(decoded(base64.b64decode(body["frontal"]))))
        return {"mass": level / 2} if "lateral" in body else {"rejection": "needs a lateral"}

    with ScriptedEndpoint(reply) as vendor:
        request = {"image": "base64", "field": "frontal", "lateral_field": "lateral"}
        response = {"scores": {"Mass": "mass"}, "scale": 100, "declined": "rejection"}
        model = {"backend": "rest", "endpoint": vendor.url, "request": request, "response": response}
        studies.write("gateway.yaml", json.dumps({"models": {"m": model}}))
        options = "--images", "images", "--by-study", "--config", "gateway.yaml", "--model", "m", "--name", "r"
        ran = studies.command("run", "classify", "labels.csv", *options)
    assert studies.scores() == [("a", "Mass", 1, 0.9), ("b", "Mass", 0, 0.6), ("c", "Mass", 0, None)]
    assert (len(vendor.requests), studies.sql("SELECT case_id, reason FROM declines")) == (
        3,
        [("c", "needs a lateral")],
    )

    assert "response.scale" not in ran.out
    with duckdb.connect(studies.db) as connection:
        connection.execute("UPDATE stored_predictions SET scores = [score / 100 FOR score IN scores]")
        assert "response.scale divides each by 100" in " ".join(caveats(connection, find_run(connection, "r")))
