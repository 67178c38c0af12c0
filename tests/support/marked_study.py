"""A drawn study, with the commands that run the toy detector on it."""

import contextlib

import pytest

from cxrgate_gateway.backends.registry import installed_backends
from support.commands import cxrgate
from support.marking import Marker, draw_study


class Study:
    def __init__(self, folder):
        self.folder, self.db, self.truth = folder, folder / "r.duckdb", draw_study(folder, 96)
        self.plugins = folder / "site"

    def model(self, habit):
        config = self.folder / f"{habit}.yaml"
        config.write_text(f"models:\n  m:\n    endpoint: marker://here\n    habit: {habit}\n")
        return "--config", config, "--model", "m"

    def run(self, habit, *more, name=None, status=0):
        """Gives what the command printed, and the number of calls that it made."""
        Marker.calls.clear()
        arguments = self.truth, "--images", self.folder, *self.model(habit), "--name", name or habit, *more
        return cxrgate("run", "detect", *arguments, "--db", self.db, status=status), len(Marker.calls)

    def policy(self, *rules, rest=""):
        path = self.folder / "policy.yaml"
        path.write_text("require:\n" + "".join(f"  - {{{rule}}}\n" for rule in rules) + f"{rest}\n")
        return path

    def gate(self, run, *rules, rest="", more=()):
        return cxrgate("gate", self.policy(*rules, rest=rest), run, "--db", self.db, *more)


@contextlib.contextmanager
def marked_study(folder):
    """With the toy backend installed as a plug-in, and one finished run, `boxes`."""
    study = Study(folder)
    (info := study.plugins / "marker-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: marker\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[cxrgate.backends]\nmarker = support.marking:MarkerConfig\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(study.plugins)
        installed_backends.cache_clear()
        study.run("boxes")
        yield study
    installed_backends.cache_clear()
