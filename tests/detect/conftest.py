import pytest

from cxrgate_gateway.backends.registry import installed_backends
from support.commands import cxrgate
from support.marking import Marker, draw_study


class Study:
    def __init__(self, folder):
        self.folder, self.db, self.truth = folder, folder / "r.duckdb", draw_study(folder, 96)

    def model(self, habit):
        config = self.folder / f"{habit}.yaml"
        config.write_text(f"models:\n  m:\n    endpoint: marker://here\n    habit: {habit}\n")
        return "--config", config, "--model", "m"

    def run(self, habit, *more, name=None, db=None, status=0):
        """Gives what the command printed, and the number of calls that it made."""
        Marker.calls.clear()
        arguments = self.truth, "--images", self.folder, *self.model(habit), "--name", name or habit, *more
        return cxrgate("run", "detect", *arguments, "--db", db or self.db, status=status), len(Marker.calls)

    def gate(self, run, rule, *more, rest=""):
        (policy := self.folder / "policy.yaml").write_text(f"require:\n  - {{{rule}}}\n{rest}\n")
        return cxrgate("gate", policy, run, "--db", self.db, *more)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """With the toy backend installed as a plug-in, and one finished run, `boxes`."""
    folder = tmp_path_factory.mktemp("detect")
    (info := folder / "site" / "marker-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: marker\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[cxrgate.backends]\nmarker = support.marking:MarkerConfig\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(info.parent)
        installed_backends.cache_clear()
        found = Study(folder)
        found.run("boxes")
        yield found
    installed_backends.cache_clear()
