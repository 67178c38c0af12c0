import shutil

import pytest

from support.classifying import Workspace

LABELS = "image,patient,Mass\n" + "".join(f"i{at}.png,p{at},{at % 2}\n" for at in range(40))
SCORES = "image,Mass\n" + "".join(f"i{at}.png,{at % 2 * 0.5 + at / 100}\n" for at in range(40))
POLICY = "require: [{metric: auroc, class: Mass, at_least: 0.5}]\n"


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """The run r, imported with a policy and exclusions; then r-2, by --fresh. Tests that change it take `copied`."""
    space = Workspace(tmp_path_factory.mktemp("imported"))
    files = {"labels.csv": LABELS, "scores.csv": SCORES, "policy.yaml": POLICY}
    for name, text in (files | {"exclude.csv": "case_id,reason\ni0.png,blurred\n"}).items():
        space.write(name, text)
    command = ("import", "classify", "labels.csv", "scores.csv", "--name", "r", "--policy", "policy.yaml")
    space.command(*command)
    space.command(*command, "--fresh", "--exclude", "exclude.csv")
    return space


@pytest.fixture
def copied(imported, tmp_path):
    return Workspace(shutil.copytree(imported.folder, tmp_path / "copy"))
