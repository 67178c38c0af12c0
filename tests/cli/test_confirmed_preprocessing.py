"""What `check --scores` confirmed, as later runs report it. The model is a tensor backend inside this process."""

import json

import numpy as np
import pytest

from cxrgate_gateway.backends.triton.backend import TritonBackend
from cxrgate_gateway.tensors.server import ModelMetadata, Result, Tensor
from support.commands import cxrgate, query
from support.pictures import png_bytes

LEVELS = (40, 90, 150, 200)


class Site:
    def __init__(self, folder):
        self.folder, self.version, self.db = folder, "1", folder / "db"
        for level in LEVELS:
            (folder / f"{level}.png").write_bytes(png_bytes(np.full((16, 16), level, np.uint8)))
        (folder / "labels.csv").write_text("image,Edema\n" + "".join(f"{n}.png,{int(n > 99)}\n" for n in LEVELS))

    def model(self, **changes):
        entry = {"endpoint": "triton://127.0.0.1:8001", "model": "a", "triton": {"labels": ["Edema"]}, **changes}
        (self.folder / "config.yaml").write_text(json.dumps({"models": {"m": entry}}))
        return "--config", self.folder / "config.yaml", "--model", "m"

    def check(self, *options, score=lambda level: level / 255):
        (self.folder / "own.csv").write_text("image,Edema\n" + "".join(f"{n}.png,{score(n)}\n" for n in LEVELS))
        ran = cxrgate("check", *self.model(), "--scores", self.folder / "own.csv", "--format", "json", *options)
        return {line["check"]: line for line in json.loads(ran.out)}

    def run(self, *options, **changes):
        files = (self.folder / "labels.csv", "--images", self.folder, "--db", self.db)
        ran = cxrgate("run", "classify", *files, *self.model(**changes), *options, status=0)
        return (ran.out + ran.err).lower()


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = Site(tmp_path)

    async def metadata(self):
        pixels, score = Tensor("pixels", "FP32", np.float32, (1, 8, 8)), Tensor("score", "FP32", np.float32, (1,))
        return ModelMetadata(site.version, [pixels], [score])

    async def infer(self, inputs, output):
        return Result({output: inputs["pixels"].mean(axis=(1, 2))}, site.version)

    monkeypatch.setattr(TritonBackend, "metadata", metadata)
    monkeypatch.setattr(TritonBackend, "infer", infer)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return site


def remembered(site):
    return list(site.folder.glob("state/cxrgate/confirmed/*"))


def test_a_confirmed_run_says_so_and_is_the_same_run(site):
    assert "assumed" in site.run()
    (before,) = query(site.db, "SELECT run, assumed, confirmed FROM runs")
    assert site.check()["preprocessing"]["result"] == "pass"
    said = site.run()
    assert ("confirmed by `check --scores`" in said, "assumed" in said) == (True, False)
    after = {"run": before["run"], "assumed": before["confirmed"], "confirmed": before["assumed"]}
    assert query(site.db, "SELECT run, assumed, confirmed FROM runs") == [after]
    assert "preprocess.input_range" in after["confirmed"]
    cxrgate("report", before["run"], "--db", site.db, "--out", site.folder / "report.html", status=0)
    page = (site.folder / "report.html").read_text()
    assert ("Confirmed" in page, "Assumed" in page) == (True, False)


@pytest.mark.parametrize(
    ("version", "changes"),
    [
        ("2", {}),
        ("1", {"model": "b"}),
        ("1", {"endpoint": "triton://127.0.0.1:8002"}),
        ("1", {"preprocess": {"interpolation": "bicubic"}}),
    ],
)
def test_a_confirmation_holds_for_no_other_model_version_or_setting(site, version, changes):
    site.check()
    assert remembered(site)
    site.version = version
    said = site.run(**changes)
    assert ("confirmed" in said, "assumed" in said) == (False, True)


def test_a_mismatch_withdraws_a_confirmation_and_its_advice_includes_interpolation(site):
    site.check()
    line = site.check(score=lambda level: level / 300)["your scores"]
    assert (line["result"], remembered(site)) == ("fail", [])
    assert "interpolation" in line["fix"]


def test_a_loose_tolerance_confirms_nothing(site):
    lines = site.check("--tolerance", "0.2", score=lambda level: level / 300)
    assert (lines["your scores"]["result"], lines["preprocessing"]["result"], remembered(site)) == ("pass", "warn", [])
    assert site.check("--tolerance", "1")["your scores"]["result"] == "warn"


def test_a_state_folder_that_cannot_be_written_is_named(site):
    (site.folder / "state").write_text("")
    assert "XDG_STATE_HOME" in site.check()["preprocessing"]["fix"]
