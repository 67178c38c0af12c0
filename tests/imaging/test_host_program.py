"""Our decoding is quiet, and the program that imports cxrgate keeps its own warnings and logs."""

import logging
import subprocess
import sys
import threading
import warnings

import pytest

from cxrgate_common.imaging import render
from cxrgate_common.imaging.quiet import DECODER_LOGGERS, quiet_decoders
from support.pictures import dicom_bytes, image_bytes, picture

NOTEBOOK = """
import logging, sys, warnings
from pathlib import Path
# SciPy adds filters for its own warnings, whoever imports it.
import imagecodecs, pydicom, scipy.sparse, scipy.special
from PIL import Image

logging.basicConfig(level=logging.DEBUG, format="logged: %(message)s")
warnings.simplefilter("error")

def state():
    loggers = [logging.getLogger(name) for name in (None, "pydicom", "PIL", "PIL.TiffImagePlugin", "imagecodecs")]
    return (
        list(warnings.filters),
        [(each.level, each.propagate, each.disabled, list(each.handlers), list(each.filters)) for each in loggers],
        dict(vars(pydicom.config)),
        dict(vars(pydicom.config.settings)),
        Image.MAX_IMAGE_PIXELS,
    )

before = state()
from cxrgate import Results
from cxrgate_common.imaging import render
for path in sys.argv[1:]:
    render(Path(path).read_bytes())
assert state() == before
print("the user's own code", file=sys.stderr)
warnings.simplefilter("always")
pydicom.dcmread(sys.argv[1]).PatientName
Image.MAX_IMAGE_PIXELS = 2000
Image.open(sys.argv[2])
"""


@pytest.fixture
def noisy_dicom(tmp_path):
    """pydicom quotes its unknown character set, in a warning and in its log."""
    data = dicom_bytes(SpecificCharacterSet="ISO_IR 100", PatientName="A").replace(b"ISO_IR 100", b"SECRETNAME")
    (tmp_path / "noisy.dcm").write_bytes(data)
    return tmp_path / "noisy.dcm"


def test_a_notebook_keeps_its_own_warnings_and_logs_and_sees_none_from_our_decoding(noisy_dicom, tmp_path):
    (tmp_path / "scan.tif").write_bytes(image_bytes(picture(), "TIFF"))
    ran = subprocess.run(
        [sys.executable, "-c", NOTEBOOK, noisy_dicom, tmp_path / "scan.tif"], capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    ours, theirs = ran.stderr.split("the user's own code\n")
    assert ours == ""
    for expected in ("UserWarning: Unknown encoding 'SECRETNAME'", "logged: Unknown encoding", "DecompressionBomb"):
        assert expected in theirs


def test_the_command_line_prints_nothing_of_a_decoder_s(noisy_dicom, tmp_path):
    command = [sys.executable, "-m", "cxrgate", "render", noisy_dicom, tmp_path / "out.png"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "", "")


def test_another_thread_is_heard_while_we_decode(recwarn, caplog):
    def speak(text):
        warnings.warn(text, stacklevel=1)
        logging.getLogger("pydicom").warning(text)

    with quiet_decoders():
        speak("ours")
        thread = threading.Thread(target=speak, args=("theirs",))
        thread.start()
        thread.join()
    assert [str(each.message) for each in recwarn] == caplog.messages == ["theirs"]


def test_every_logger_of_the_decoders_that_we_use_is_covered(noisy_dicom):
    render(noisy_dicom.read_bytes())
    loggers = [name for name, each in logging.root.manager.loggerDict.items() if isinstance(each, logging.Logger)]
    theirs = {name for name in loggers if name.startswith(("pydicom", "PIL.", "imagecodecs"))}
    assert theirs - {"pydicom.pixels.encoders.base", "PIL.PcxImagePlugin"} == set(DECODER_LOGGERS)
