"""Holds every folder of ../shared/cases to its expected.txt. Where that allows several results, any of them passes."""

import csv
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support.commands import Ran, cxrgate
from support.servers import free_port

# Folders with no cmd.sh, which have tests of their own below.
WITHOUT_COMMAND = {"dicom-display", "oversized"}


def rows(ran, column):
    """Of the last CSV table in the output that has this column."""
    assert ran.status == 0, ran.err
    lines = ran.out.splitlines(keepends=True)
    header = max(at for at, line in enumerate(lines) if column in line.rstrip().split(","))
    return list(csv.DictReader(io.StringIO("".join(lines[header:]))))


def column(ran, name):
    return [row[name] for row in rows(ran, name)]


def warns(ran, pattern):
    return ran.status == 0 and re.search(f"^warning: .*({pattern})", ran.err, re.MULTILINE | re.IGNORECASE)


def refuses(ran, pattern):
    return ran.status in (2, 3) and re.search(f"^error: .*({pattern})", ran.err, re.MULTILINE | re.IGNORECASE)


def scored(ran, name):
    (row,) = (row for row in rows(ran, "auroc") if row["class"] == name)
    return int(row["n"]), int(row["positives"]), float(row["auroc"])


def is_perfect_mask(ran):
    (row,) = rows(ran, "dice")
    return (float(row["dice"]), float(row["hd95"])) == (1, 0)


def shows_options(ran):
    options = [re.findall(r"^\W?([A-Z])\W", question, re.MULTILINE) for question in column(ran, "question")]
    return options == [["A", "B", "C"]] * 2 and column(ran, "correct") == ["True"] * 2


def withdraws(ran):
    found = rows(ran, "outcome")
    return len(found) == 4 and all(row["correct"] == "False" and row["outcome"] != "failed" for row in found)


EXPECTED = {
    "answer-in-reasoning-field": lambda ran: column(ran, "correct") == ["True"] or warns(ran, "reasoning"),
    "check-passes-absent-logprobs": lambda ran: re.search(r"^(?!PASS)\w+ +logprobs", ran.out, re.MULTILINE),
    "chexpert-test-study-column": lambda ran: scored(ran, "Edema") == (4, 2, 1),
    "choice-keys-dropped": lambda ran: refuses(ran, "Choice A") or shows_options(ran),
    "dicom-lut-narrower-than-declared": lambda ran: ran.out.endswith("(0, 255)\n") or warns(ran, "black"),
    "label-and-text-in-sentence": lambda ran: (
        (column(ran, "answer_text"), column(ran, "correct")) == (["Pneumothorax"] * 3, ["True"] * 3)
    ),
    "mask-jpeg-saved-as-png": lambda ran: is_perfect_mask(ran) or warns(ran, "faint"),
    "mask-nifti-cause-not-named": lambda ran: refuses(ran, r"a\.nii\.gz.*NIfTI.*convert") or is_perfect_mask(ran),
    "mask-palette-white-first": lambda ran: is_perfect_mask(ran) or warns(ran, "index 0.*white"),
    "nih-expert-columns-ignored": lambda ran: (
        refuses(ran, "two truths") or warns(ran, "two truths") or scored(ran, "Pneumothorax")[1:] == (3, 1)
    ),
    "questions-as-csv": lambda ran: refuses(ran, "table.*convert") or re.search(r"^ *2 +2 ", ran.out, re.MULTILINE),
    "refusal-called-unparsed": lambda ran: column(ran, "outcome") == ["refused"] * 3,
    "retracted-answer": withdraws,
    "rsna-one-row-a-box": lambda ran: scored(ran, "Target") == (4, 2, 1),
    "siim-run-length-table": lambda ran: scored(ran, "Pneumothorax") == (4, 2, 1),
    "yaml-no-break-space": lambda ran: refuses(ran, "line 1.*no-break space"),
}


def test_every_folder_has_a_check(shared):
    assert {path.parent.name for path in (shared / "cases").glob("*/expected.txt")} == {*EXPECTED, *WITHOUT_COMMAND}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_folders_command_gives_its_expected_result(shared, name):
    folder = shared / "cases" / name
    environment = os.environ | {"CXRGATE": str(Path(sys.executable).with_name("cxrgate")), "PORT": str(free_port())}
    done = subprocess.run(["bash", folder / "cmd.sh"], env=environment, capture_output=True, text=True, timeout=120)
    ran = Ran(done.returncode, done.stdout, done.stderr)
    assert "Traceback" not in ran.err, ran.err
    assert EXPECTED[name](ran), f"{(folder / 'expected.txt').read_text()}\n{ran.out}\n{ran.err}"


@pytest.fixture
def render(shared, tmp_path):
    def rendered(name):
        ran = cxrgate("render", shared / "cases" / "dicom-display" / f"{name}.dcm", tmp_path / "out.png", status=0)
        return ran, np.asarray(Image.open(tmp_path / "out.png")).astype(int)

    return rendered


def test_padding_is_left_out_of_the_range(render):
    ramp = render("padding_65535")[1][16:-16, 16:-16]
    assert (ramp.min(), ramp.max()) == (0, 255)


def test_a_jpeg_2000_ramp_beyond_bits_stored_rises(render):
    steps = np.diff(render("j2k_12bit_header_16bit_stream")[1][16:-16, 16:-16])
    assert steps.min() >= 0
    assert steps.sum(axis=1).min() > 128


def test_a_shutter_is_black_or_warned_of(render):
    ran, pixels = render("shutter")
    pixels[16:-16, 16:-16] = 0
    assert not pixels.any() or warns(ran, "shutter")


@pytest.mark.parametrize("name", ["aspect_2_1", "spacing_2_1"])
def test_tall_pixels_are_made_square_or_warned_of(render, name):
    ran, pixels = render(name)
    assert pixels.shape[0] == 2 * pixels.shape[1] or warns(ran, "distorted")


def test_raw_detector_data_is_warned_of(render):
    assert warns(render("for_processing")[0], "raw")


def measured(*arguments):
    """A process's result, CPU seconds and peak megabytes. Caps end one that runs away."""
    code = """
import re, resource, sys, time
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
from cxrgate.cli.main import main
try:
    main()
finally:
    print(time.process_time(), int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000)
"""
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    *out, usage = done.stdout.splitlines()
    return Ran(done.returncode, "\n".join(out), done.stderr), *map(float, usage.split())


@pytest.mark.parametrize("name", ["nested-aliases.yaml", "deep.yaml"])
@pytest.mark.parametrize("command", [("gate", "{}", "run"), ("serve", "--config", "{}")], ids=["policy", "config"])
def test_oversized_yaml_is_refused(shared, name, command):
    ran, _, megabytes = measured(*(word.format(shared / "cases" / "oversized" / name) for word in command))
    assert ran.status == 2
    assert "the limit is" in ran.err
    assert megabytes < 300


def test_a_stray_cell_costs_little(shared, tmp_path):
    (scores := tmp_path / "scores.csv").write_text("image,Unlabelled\nim000000.png,0.5\n")

    def reading(path):
        """The import ends at these scores, which fit no class, so little but the reading is measured."""
        return measured("import", "classify", path, scores, "--db", tmp_path / "results.duckdb")

    (small := tmp_path / "small.csv").write_text("image,Mass\nim000000.png,1\n")
    _, starting, _ = reading(small)
    ran, seconds, megabytes = reading(shared / "cases" / "oversized" / "stray-cell.xlsx")
    assert "60 rows" in ran.err or refuses(ran, "Z1048576"), ran.err
    assert seconds - starting < 2
    assert megabytes < 300
