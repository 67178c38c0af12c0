import subprocess
import sys

import pytest
from numpy.testing import assert_array_equal

from cxrgate_common.imaging import encode_for_chat, render
from support.pictures import decoded, dicom_bytes, png_bytes

DICOM = dicom_bytes(BurnedInAnnotation="YES")


@pytest.fixture
def command(tmp_path):
    (tmp_path / "scan.jpg").write_bytes(DICOM)
    (tmp_path / "cut.png").write_bytes(png_bytes()[:-30])
    return lambda *arguments: subprocess.run(
        [sys.executable, "-m", "cxrgate", "render", *arguments], cwd=tmp_path, capture_output=True, text=True
    )


def test_it_writes_the_gateways_picture_and_warns(command, tmp_path):
    result = command("scan.jpg", "new/out.png")
    assert (result.returncode, result.stdout) == (0, "")
    assert result.stderr.startswith("warning: scan.jpg: BurnedInAnnotation")
    assert_array_equal(decoded((tmp_path / "new/out.png").read_bytes()), render(DICOM).pixels)


def test_max_side_gives_what_a_chat_model_is_sent(command, tmp_path):
    command("scan.jpg", "out.png", "--max-side", "20")
    assert (tmp_path / "out.png").read_bytes() == encode_for_chat(DICOM, 20).data


@pytest.mark.parametrize(
    ("image", "out", "message"),
    [
        ("cut.png", "out.png", "cut.png: the PNG file is truncated"),
        ("missing.png", "out.png", "missing.png is not a file"),
        ("cut.png", "cut.png", "cut.png is the image itself"),
        ("scan.jpg", "out.dcm", "out.dcm would hold a PNG"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(command, tmp_path, image, out, message):
    result = command(image, out)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert result.stderr.startswith(f"error: {message}")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cut.png", "scan.jpg"]
