import re
import subprocess

from support.cluster import tool
from support.servers import ROOT

DOCKERFILE = ROOT / "Dockerfile"


def lint(text):
    return subprocess.run([tool("hadolint"), "--no-color", "-"], input=text, capture_output=True, text=True)


def test_hadolint_finds_nothing():
    result = lint(DOCKERFILE.read_text())
    assert (result.returncode, result.stdout) == (0, "")


def test_hadolint_would_find_an_image_that_runs_as_root():
    assert "DL3002" in lint(DOCKERFILE.read_text().replace("USER 10001:10001", "USER root")).stdout


def test_everything_that_is_copied_is_in_the_build_context():
    admitted = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    context = {path for pattern in admitted for path in ROOT.glob(pattern)}
    copies = re.findall(r"^COPY (?!--from)(.+) \S+$", DOCKERFILE.read_text(), re.MULTILINE)
    assert {ROOT / source for sources in copies for source in sources.split()} == context
