"""Runs whose images, tables and benchmark folders are in a PACS or in S3."""

import gzip
import json
import threading

import numpy as np
import pytest

from cxrgate.audit.fingerprints import fingerprint_files
from cxrgate.errors import IN_JOB, InputError
from cxrgate.runs import runner
from support.bundles import PATHS, Bundle
from support.classifying import Brightness, serving
from support.commands import wait_until
from support.endpoint import ScriptedEndpoint
from support.pictures import png_bytes, textured
from support.radiology import radiograph, study_uid
from support.scripted_stores import ScriptedPacs, ScriptedS3
from support.tasks import benchmark
from support.volumes import block, nifti

IMAGES = {f"A{number}": radiograph(f"A{number}", number + 1) for number in range(60)}
SCORES = {name: number + 1 for number, name in enumerate(IMAGES)}


@pytest.fixture
def pacs(work):
    work.write("export.csv", "accession,Mass\n" + "".join(f"{name},{level % 2}\n" for name, level in SCORES.items()))
    with ScriptedPacs(IMAGES.values()) as pacs:
        yield pacs


@pytest.fixture
def s3(monkeypatch):
    with ScriptedS3({}) as s3:
        for name, value in s3.environment.items():
            monkeypatch.setenv(name, str(value))
        yield s3


def by_accession(work, model, images, *options, status=0):
    arguments = ("export.csv", "--key", "AccessionNumber", "--images", images, *model[0], *options)
    return work.command("run", "classify", *arguments, status=status)


def scores(work):
    return dict(work.sql("SELECT case_id, round(score * 200) FROM scores WHERE score > 0"))


def test_a_pacs_that_goes_down_stops_the_run_and_a_resume_asks_only_for_the_rest(work, model, pacs, monkeypatch):
    monkeypatch.setenv("CXRGATE_PACS_URL", pacs.url)
    monkeypatch.setenv("CXRGATE_PACS_TOKEN", "s3cret")
    pacs.fault = lambda request: len(pacs.fetched()) > 10 and "drop"
    stopped = by_accession(work, model, pacs.url, "--concurrency", 2, status=3)
    assert "25 cases in a row failed" in stopped.err + stopped.out
    done = len(scores(work))
    assert 0 < done <= 10

    with pytest.raises(InputError, match="cannot be reached"):
        fingerprint_files(map(pacs.url_of, IMAGES.values()))

    pacs.fault, pacs.requests = lambda request: None, []
    by_accession(work, model, pacs.url)
    assert scores(work) == SCORES
    assert (len(model[1]), len(pacs.fetched())) == (60, 60 - done)
    stored = b"".join(path.read_bytes() for path in work.folder.rglob("*") if path.is_file())
    assert b"DICM" not in stored
    assert b"s3cret" not in stored + (stopped.err + stopped.out).encode()

    pacs.store([radiograph("A0", 99, number=2)])
    assert "the image data of case A0" in by_accession(work, model, pacs.url, status=2).err


@pytest.mark.parametrize(("answer", "in_a_job"), [(503, 75), (401, 2)])
def test_a_job_retries_a_store_that_is_down_but_not_one_that_refuses_it(work, pacs, s3, monkeypatch, answer, in_a_job):
    pacs.fault = s3.fault = lambda request: (answer, {}, b"")
    model = [("--gateway", "127.0.0.1:0", "--model", "m")]
    by_accession(work, model, pacs.url, "--dry-run", status=2)
    monkeypatch.setenv(IN_JOB, "1")
    for images in (pacs.url, "s3://cxr/dicom"):
        assert str(answer) in by_accession(work, model, images, "--dry-run", status=in_a_job).err
    work.command("run", "classify", "s3://cxr/labels.csv", *model[0], "--dry-run", status=in_a_job)


@pytest.mark.parametrize(("budget", "held"), [(1 << 20, 1 + runner._CASES_AHEAD), (3 * 96, 3), (3 * 96 - 1, 2)])
def test_images_are_fetched_ahead_of_the_model_within_the_budget(work, pacs, monkeypatch, budget, held):
    monkeypatch.setattr(runner, "_LEAST_BYTES", budget)
    monkeypatch.setattr(runner, "_BYTES_PER_CASE_IN_FLIGHT", 0)
    work.write("export.csv", "accession,Mass\n" + "".join(f"A{number},1\n" for number in range(12)))
    in_memory, alone = [], threading.Lock()

    class Slow(Brightness):
        def Classify(self, request, context):
            assert alone.acquire(blocking=False)
            wait_until(lambda: len(pacs.fetched()) >= min(12, len(self.asked) + held), 20)
            in_memory.append(len(pacs.fetched()) - len(self.asked))
            alone.release()
            return super().Classify(request, context)

    with serving(Slow(["Mass"])) as address:
        by_accession(work, [("--gateway", address, "--model", "m")], pacs.url, "--concurrency", 1)
    assert max(in_memory) == held


def test_a_label_file_names_images_by_url_or_by_instance(work, model, pacs, s3):
    s3.files["x/a.dcm"] = IMAGES["A9"]
    urls = {pacs.url_of(IMAGES["A4"]): 5, "s3://cxr/x/a.dcm": 10}
    work.write("urls.csv", "path,Mass\n" + "".join(f"{url},1\n" for url in [*urls, "s3://cxr/gone.dcm"]))
    work.command("run", "classify", "urls.csv", *model[0], status=3)
    instance = f"{study_uid('A6')}.1.1"
    work.write("uids.csv", f"image,Mass\n{instance}.dcm,1\n1.2.3,0\n")
    found, absent = benchmark("classify", labels=work.folder / "uids.csv", images=pacs.url).cases
    assert (found.images, absent.id) == ((pacs.url_of(IMAGES["A6"]),), "1.2.3")
    assert (scores(work), work.sql("SELECT listed, failed FROM case_flow")) == (urls, [(3, 1)])

    work.write("names.csv", "image,Mass\na.png,1\n")
    assert "--key" in work.command("run", "classify", "names.csv", "--images", pacs.url, *model[0], status=2).err
    work.write("urls.csv", "path,Mass\ns3://me:s3cret@cxr/x/a.dcm,1\n")
    assert "s3cret" not in work.command("run", "classify", "urls.csv", *model[0], status=2).err


def test_a_manifest_and_its_tables_may_be_in_s3_and_a_changed_object_is_noticed(work, model, s3):
    s3.files |= {
        "set/lists/sites.csv": b"site,labels,images\nnorth,north.csv,../north\n",
        "set/lists/north.csv": b"image,Mass\na,1\nb,0\nc,0\n",
        "set/out.csv": b"case_id,reason\nnorth/c,blurred\n",
        "set/classes.csv": b"class\nMass\n",
        **{f"set/north/{name}.dcm": IMAGES[f"A{number}"] for number, name in enumerate("abc")},
    }
    tables = (
        "s3://cxr/set/lists/sites.csv",
        "--exclude",
        "s3://cxr/set/out.csv",
        "--classes",
        "s3://cxr/set/classes.csv",
    )
    work.command("run", "classify", *tables, *model[0])
    assert scores(work) == {"north/a": 1, "north/b": 2}
    s3.files["set/north/a.dcm"] = radiograph("A0", 77)
    assert "the image data of case north/a" in work.command("run", "classify", *tables, *model[0], status=2).err
    assert (
        "s3://cxr/no.csv does not exist" in work.command("run", "classify", "s3://cxr/no.csv", *model[0], status=2).err
    )


def test_a_segmentation_table_in_s3_counts_its_paths_from_there(work, s3):
    mask = np.zeros((8, 8), np.uint8)
    mask[:4] = 1
    s3.files |= {"seg/cases.csv": b"image,mask\nimages/a.png,./truth/a.png\n", "seg/truth/a.png": png_bytes(mask)}
    s3.files["seg/found/a.png"] = png_bytes(mask.T.copy())
    work.command("import", "segment", "s3://cxr/seg/cases.csv", "s3://cxr/seg/found")
    assert work.sql("SELECT dice FROM segmentation_metrics") == [(0.5,)]


def test_volumes_in_s3_are_scored_and_drawn(work, s3):
    volumes = {"scans": block() * 90, "truth": block(), "found": block(2)}
    s3.files |= {f"ct/{name}/a.nii.gz": gzip.compress(nifti(each).to_bytes()) for name, each in volumes.items()}
    s3.files["ct/cases.csv"] = b"image,mask\nscans/a.nii.gz,truth/a.nii.gz\n"
    work.command("import", "segment", "s3://cxr/ct/cases.csv", "s3://cxr/ct/found", "--name", "ct")
    assert work.sql("SELECT dice, hd95_mm FROM segmentation_images") == [(0.5, 5)]
    work.command("report", "ct", "--with-images", "--out", "ct.html")
    assert 'alt="A slice' in (work.folder / "ct.html").read_text()


@pytest.mark.parametrize("truth", ["truth.json", "cases.csv"])
def test_drawn_masks_in_s3_take_their_size_and_spacing_from_a_pacs(work, s3, truth):
    image, name = radiograph("A0", np.zeros((8, 8), np.uint8), PixelSpacing=[0.2, 0.5]), f"{study_uid('A0')}.1.1"
    first_column = [[0, 0], [1, 0], [1, 8], [0, 8]]
    s3.files |= {
        "truth.json": json.dumps([{"file_name": name, "syms": ["Mass"], "polygons": [first_column]}]).encode(),
        "cases.csv": f"image,mask\n{name},truth.json\n".encode(),
        "found.csv": f"ImageId,EncodedPixels\n{name},24 8\n".encode(),
    }
    with ScriptedPacs([image]) as pacs:
        work.command("import", "segment", f"s3://cxr/{truth}", "s3://cxr/found.csv", "--images", pacs.url)
    assert work.sql("SELECT width, hd95, hd95_mm FROM segmentation_overlaps") == [(8, 3, 1.5)]


def test_questions_and_chexpercept_in_s3_are_the_runs_that_a_folder_gives(work, s3):
    Bundle(work.folder / "data/bundle", paths=PATHS[:1])
    line = {"image": "images/a.png", "question": "Is there a mass?", "answer": "yes"}
    work.write("data/questions.jsonl", f"{json.dumps(line)}\n" * 2)
    work.write("data/images/a.png", png_bytes(textured(0, 32)))
    files = [path for path in (work.folder / "data").rglob("*") if path.is_file()]
    s3.files |= {str(path.relative_to(work.folder)): path.read_bytes() for path in files}
    with ScriptedEndpoint(models=["m"]) as endpoint:
        for task, name in (("questions", "data/questions.jsonl"), ("chexpercept", "data/bundle")):
            work.command("run", task, f"s3://cxr/{name}", "--endpoint", endpoint.url, "--model", "m")
            again = work.command("run", task, name, "--endpoint", endpoint.url, "--model", "m")
            assert "no calls" in again.out + again.err
    assert work.sql("SELECT count(*), bool_and(completed = planned) FROM runs") == [(2, True)]
