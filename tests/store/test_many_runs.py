import json

import pytest

from cxrgate.store import Store
from support.bundles import Bundle, run_arguments
from support.commands import cxrgate
from support.endpoint import ScriptedEndpoint


@pytest.fixture(scope="module")
def connection(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    bundle, db = Bundle(folder), folder / "results.duckdb"
    with ScriptedEndpoint(bundle.model()) as endpoint:
        for name in ("another", "wanted"):
            cxrgate(*run_arguments(bundle, endpoint, db, "--name", name), status=0)
    with Store(db).reading() as connection:
        yield connection


def scans(node):
    if "Table" in node.get("extra_info", ()):
        yield node["extra_info"]
    for child in node.get("children", ()):
        yield from scans(child)


@pytest.mark.parametrize("view", ["metrics", "responses", "stage_metrics", "depth_metrics", "step_metrics"])
def test_a_query_on_one_run_filters_every_table_as_it_is_read(connection, view):
    ((_, plan),) = connection.execute(f"EXPLAIN (FORMAT json) FROM {view} WHERE run = 'wanted'").fetchall()
    small = "stored_runs", "stored_shards", "stored_judges", "stored_summaries"
    large = [scan for scan in scans(json.loads(plan)[0]) if not scan["Table"].endswith(small)]
    assert large
    assert [scan["Table"] for scan in large if "wanted" not in str(scan)] == []
