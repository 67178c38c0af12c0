"""A source that a stranger registers by entry point serves every command as a folder does."""

import hashlib
import json
import os
import shutil
import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest

from cxrgate import Results
from cxrgate.options.declaration import as_location
from cxrgate.sources import ImageVersion, registry
from support import commands, tasks
from support.classifying import Workspace, brightness_model
from support.endpoint import ScriptedEndpoint
from support.pictures import dicom_bytes, png_bytes, textured
from support.zip_source import ZipSource

ENTRY_POINTS = """[cxrgate.sources]
zip = support.zip_source:ZipSource
broken = no_such_module:Source
wrong = json:JSONDecoder
"""
IMAGES = {f"set/{name}.png": png_bytes(textured(n, 64) // (n + 2)) for n, name in enumerate("abcd")}
LABELS = "image,Mass\na,1\nb,0\nc,1\nd,0\n"


def with_the_plugin(folder, monkeypatch):
    work = Workspace(folder)
    work.write("site/zips-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: zips\nVersion: 1.0\n")
    work.write("site/zips-1.0.dist-info/entry_points.txt", ENTRY_POINTS)
    work.write("labels.csv", LABELS)
    monkeypatch.syspath_prepend(folder / "site")
    monkeypatch.setattr(registry, "_started", {})
    registry.installed_sources.cache_clear()
    return work


@pytest.fixture
def work(tmp_path, monkeypatch):
    yield with_the_plugin(tmp_path, monkeypatch)
    registry.installed_sources.cache_clear()


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, brightness_model("Mass") as (model, _):
        work = with_the_plugin(tmp_path_factory.mktemp("zip"), patch)
        work.model, work.threads, version = (
            [("--gateway", model.gateway, "--model", model.name)],
            set(),
            ZipSource.version,
        )

        def noting(self, location):
            work.threads.add(threading.current_thread().name.partition("_")[0])
            return version(self, location)

        patch.setattr(ZipSource, "version", noting)
        work.url = zipped(work, IMAGES | {"__MACOSX/set/a.png": b"", ".old/a.png": b""})
        classify(work, work.model, f"{work.url}/")
        patch.undo()
        yield work


@pytest.fixture
def ran(work, first_run):
    """A copy of the database in which the archive has been run. The archive is as it was then."""
    shutil.copy(first_run.db, work.db)
    work.url, work.model, work.source = zipped(first_run), first_run.model, first_run
    return work


def zipped(work, files=IMAGES, name="images.zip"):
    with zipfile.ZipFile(work.folder / name, "w") as archive:
        for member, data in files.items():
            archive.writestr(member, data)
    return f"zip://{work.folder / name}"


def unzipped(work, files=IMAGES):
    for name, data in files.items():
        work.write(f"images/{name}", data)
    return "images"


def classify(work, model, images, *options, name="run", status=0):
    arguments = ("labels.csv", "--images", images, "--name", name, *model[0], *options)
    return work.command("run", "classify", *arguments, status=status)


def scores(work, run):
    return work.sql("SELECT case_id, label, score FROM scores WHERE run = ? ORDER BY ALL", run)


def failing(monkeypatch, method, error, name=""):
    sound = getattr(ZipSource, method)

    def faulty(self, location):
        if location.endswith(name):
            raise error
        return sound(self, location)

    monkeypatch.setattr(ZipSource, method, faulty)


def test_an_archive_gives_the_scores_and_hashes_of_a_folder_whose_stamp_is_that_of_earlier_releases(ran):
    classify(ran, ran.model, unzipped(ran), name="folder")
    assert scores(ran, "run") == scores(ran, "folder")
    assert len({score for *_, score in scores(ran, "run")}) == 4
    hashes = {(hashlib.sha256(data).hexdigest(), 2) for data in IMAGES.values()}
    assert set(ran.sql("SELECT files_sha256, count(*) FROM stored_results GROUP BY 1")) == hashes
    stored = dict(ran.sql("SELECT run, recipe ->> '$.benchmark.images' FROM stored_runs"))
    assert stored == {"run": ran.url, "folder": str(ran.folder / "images")}

    status = (ran.folder / "images/set/a.png").stat()
    marks = f"[[{status.st_size},{status.st_mtime_ns},{status.st_ctime_ns}]]"
    stamp = ran.sql("SELECT files_stamp FROM stored_results WHERE case_id = 'a' AND run = 'folder'")
    assert stamp == [(hashlib.sha256(marks.encode()).hexdigest()[:16],)]


def test_a_new_process_finds_the_source_on_its_path_and_counts_the_work(work):
    path = os.pathsep.join(
        [str(work.folder / "site"), str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    )
    arguments = ("labels.csv", "--images", zipped(work), "--dry-run", "--format", "json")
    process = commands.start("run", "classify", *arguments, cwd=work.folder, env=os.environ | {"PYTHONPATH": path})
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert json.loads(out)[0]["image_bytes"] == sum(map(len, IMAGES.values()))


def test_an_unreadable_image_fails_its_case_and_a_resume_reads_only_that(work, model, monkeypatch):
    url = zipped(work)
    with monkeypatch.context() as patch:
        failing(patch, "read", RuntimeError("403 from https://me:hunter2@store/b?signature=hunter2"), "b.png")
        classify(work, model, url, status=3)
    failed = work.sql("SELECT case_id, error FROM stored_results WHERE NOT completed")
    assert failed == [("b", f"{url}/set/b.png: RuntimeError: 403 from https://store/b.")]
    for name in "acd":
        failing(monkeypatch, "read", AssertionError("read again"), f"{name}.png")
    classify(work, model, url)
    assert (len(model[1]), len(scores(work, "run"))) == (4, 4)


def test_a_changed_image_refuses_the_resume_and_the_audit(ran):
    assert "made no calls" in classify(ran, ran.model, ran.url).err
    zipped(ran.source, IMAGES | {"set/c.png": IMAGES["set/a.png"]})
    assert "the image data of case c" in classify(ran, ran.model, ran.url, status=2).err
    assert "have changed" in ran.command("audit", "run", "--probes", "blank", "--no-leakage", status=2).err


def test_a_source_with_no_revisions_is_read_again_to_find_a_change(work, model, monkeypatch):
    monkeypatch.setattr(ZipSource, "version", lambda *_: ImageVersion(100))
    classify(work, model, url := zipped(work))
    assert "made no calls" in classify(work, model, url).err
    zipped(work, IMAGES | {"set/c.png": IMAGES["set/a.png"]})
    assert "the image data of case c" in classify(work, model, url, status=2).err


def test_a_store_that_is_down_is_not_taken_for_a_changed_image(ran, monkeypatch):
    for method in ("version", "read"):
        failing(monkeypatch, method, ConnectionError("no route"))
    refused = classify(ran, ran.model, ran.url, status=2).err
    assert "no route" in refused
    assert "--fresh" not in refused


def test_a_source_is_never_called_on_the_event_loop_or_a_decoding_thread(first_run):
    assert first_run.threads == {"sources"}


def test_the_audit_and_the_report_read_the_archive(work, ran):
    train = zipped(work, {"x.png": IMAGES["set/b.png"], "y.png": png_bytes(textured(9, 64))}, "train.zip")
    work.command("audit", "run", "--probes", "other_patient", "--train", train)
    assert work.sql("SELECT count(*) FROM stored_results WHERE completed AND run LIKE '%other_patient%'") == [(4,)]
    assert work.sql("SELECT case_id, other FROM audit_leaks") == [("b", f"{train}/x.png")]
    work.command("report", "run", "--out", "report.html", "--with-images")
    page = (work.folder / "report.html").read_text()
    assert "data:image/jpeg" in page
    assert "images.zip" not in page


def test_dicom_headers_give_ids_patients_views_and_tags(work, model, monkeypatch):
    files = {
        f"IM{n}": dicom_bytes(SOPInstanceUID=f"1.2.{n}", PatientID=f"p{n // 2}", ViewPosition=view, Manufacturer="Acme")
        for n, view in enumerate(["PA", "PA", "PA", "LL"])
    }
    work.write("labels.csv", "image,Mass\n" + "".join(f"1.2.{n},{n % 2}\n" for n in range(4)))
    classify(work, model, zipped(work, files), "--views", "PA", "--dicom-tag", "Manufacturer")
    cases = work.sql("SELECT case_id, patient, attributes['Manufacturer'] FROM cases ORDER BY 1")
    assert cases == [("1.2.0", "p0", "Acme"), ("1.2.1", "p0", "Acme"), ("1.2.2", "p1", "Acme")]
    failing(monkeypatch, "read", TimeoutError("no answer"))
    work.write("labels.csv", "image,Mass\nIM0,1\nIM1,0\n")
    assert "no answer" in classify(work, model, zipped(work, files), name="down", status=2).err


def test_a_manifest_names_folders_by_url_or_under_one(work):
    url = zipped(work, {f"{site}/{name}": data for site in "xy" for name, data in IMAGES.items()})
    work.write("own.csv", LABELS)
    work.write("labels.csv", f"site,labels,images\nnorth,own.csv,./x\nsouth,own.csv,{url}/y/set\n")
    cases = tasks.benchmark("classify", labels=work.folder / "labels.csv", images=url).cases
    stored = {case.id: case.images[0] for case in cases}
    assert (stored["north/a"], stored["south/a"]) == (f"{url}/x/set/a.png", f"{url}/y/set/a.png")


def test_python_imports_scores_with_their_images_and_check_reproduces_them(work, ran):
    url, model = ran.url, ran.model
    own = work.write("own.csv", "image,Mass\n" + "".join(f"{id},{score}\n" for id, _, score in scores(work, "run")))
    Results(work.db).import_classify(work.folder / "labels.csv", own, images=url, name="own")
    assert work.sql("SELECT images FROM stored_cases WHERE run = 'own' AND case_id = 'a'") == [([f"{url}/set/a.png"],)]
    checks = commands.cxrgate("check", *model[0], "--scores", own, "--images", url, "--format", "json")
    assert {row["check"]: row["result"] for row in json.loads(checks.out)}["your scores"] == "pass"


def test_a_segmentation_table_and_its_predicted_masks_may_be_urls(work):
    truth, half = np.zeros((2, 8, 8), np.uint8)
    truth[:4], half[:2] = 255, 255
    url = zipped(work, {"truth/a.png": png_bytes(truth), "model/north/a.png": png_bytes(half)})
    work.write("cases.csv", f"image,mask,site\n{url}/a.png,{url}/truth/a.png,north\n")
    work.command("import", "segment", "cases.csv", f"{url}/model")
    assert work.sql("SELECT dice FROM segmentation_metrics WHERE site = 'all'") == [(pytest.approx(2 / 3),)]
    work.write("cases.csv", f"image,mask\na.png,{url}/gone.png\n")
    assert "is not a file" in work.command("import", "segment", "cases.csv", f"{url}/model", status=2).err


def test_a_questions_file_may_name_urls(work):
    image = f"{zipped(work)}/set/a.png"
    work.write("questions.jsonl", 2 * (json.dumps({"image": image, "question": "Mass?", "answer": "yes"}) + "\n"))
    with ScriptedEndpoint(lambda _: "Answer: yes") as endpoint:
        work.command("run", "questions", "questions.jsonl", "--endpoint", endpoint.url, "--model", "scripted")
    sent = hashlib.sha256(IMAGES["set/a.png"]).hexdigest()
    assert work.sql("SELECT images_sha256 FROM stored_responses") == [(sent,), (sent,)]
    assert work.sql("SELECT DISTINCT patient FROM cases") == [(image,)]


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ("ftp://host/images", "No image source reads ftp:// (installed: dicomweb+http://, "),
        ("broken://images", "cannot be loaded (ModuleNotFoundError"),
        ("wrong://images", "not a subclass of ImageSource"),
        ("zip://gone.zip", "zip://gone.zip does not exist"),
        ("zip://labels.csv", "cannot be read: BadZipFile"),
    ],
)
def test_a_folder_that_no_source_can_list_is_a_clear_error(work, model, images, message):
    assert message in " ".join(classify(work, model, images, status=2).err.split())


@pytest.mark.parametrize("url", ["zip://me:hunter2@host/a", "zip://me:hun/hunter2@host", "zip://host/a?key=hunter2"])
def test_a_url_with_a_secret_is_refused_and_not_repeated(work, model, url):
    work.write("sites.csv", f"site,labels,images\nnorth,labels.csv,{url}\n")
    work.write("cases.csv", f"image,mask\n{url},a.png\n")
    work.write("questions.jsonl", json.dumps({"image": url, "question": "Mass?", "answer": "yes"}))
    for arguments in [
        ("run", "classify", "labels.csv", "--images", url, *model[0]),
        ("run", "classify", "sites.csv", *model[0]),
        ("import", "segment", "cases.csv", "."),
        ("run", "questions", "questions.jsonl", *model[0]),
        ("audit", "run", "--train", url),
    ]:
        refused = work.command(*arguments, status=2).err
        assert "password" in refused
        assert "hunter2" not in refused
    assert not work.db.exists()


def test_a_file_url_is_stored_as_its_path(tmp_path):
    assert as_location((tmp_path / "my images").as_uri()) == str(tmp_path / "my images")
