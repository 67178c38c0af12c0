"""Against what the CheXpercept authors' own harness did with the same scripted replies."""

import contextlib
import json
import random
import subprocess
import sys
import time
from collections import Counter

import pytest

from support.commands import cxrgate, query, start, wait_until
from support.servers import free_port, listens


@pytest.fixture
def folder(shared):
    return shared / "conformance" / "chexpercept"


@contextlib.contextmanager
def scripted(folder, log, *options):
    """Yields the command that runs the benchmark against it."""
    port, tool = free_port(), folder.parent.parent / "tools" / "scripted_endpoint.py"

    with subprocess.Popen(
        [sys.executable, tool, folder / "replies.json", "--port", str(port), "--log", log, *options]
    ) as server:
        try:
            wait_until(lambda: listens(port))
            model = ("--endpoint", f"http://127.0.0.1:{port}/v1", "--model", "scripted")
            yield ("run", "chexpercept", folder, *model, "--db", log.parent / "db")
        finally:
            server.kill()


def lines(path):
    return Counter(path.read_text().splitlines())


def assert_the_authors_figures(folder, db):
    expected = json.loads((folder / "expected" / "metrics.json").read_text())
    stages = {(row["path"], row["stage"]): row for row in query(db, "FROM stage_metrics")}
    assert len(stages) == len(expected["stages"])
    for row in expected["stages"]:
        assert {name: stages[row["path"], row["stage"]][name] for name in row} == pytest.approx(row, abs=1e-9)
    depth = {row["path"]: row["depth"] for row in query(db, "FROM depth_metrics")}
    assert depth == pytest.approx(expected["depth"], abs=1e-9)
    steps = {row["step"]: row["accuracy"] for row in query(db, "FROM step_metrics") if row["step"] in expected["steps"]}
    assert steps == pytest.approx(expected["steps"], abs=1e-9)


@pytest.mark.parametrize("parser", ["careful", "published"])
@pytest.mark.parametrize("oracle", ["implicit", "explicit", "none"])
def test_requests_and_figures_equal_the_authors(folder, tmp_path, oracle, parser):
    with scripted(folder, tmp_path / "log") as command:
        cxrgate(*command, "--oracle", oracle, "--parser", parser, status=0)
    assert lines(tmp_path / "log") == lines(folder / "expected" / f"requests-{oracle}.jsonl")
    assert_the_authors_figures(folder, tmp_path / "db")


def test_their_results_file_imports_to_the_same_figures(folder, tmp_path):
    cxrgate(
        "import", "chexpercept", folder, folder / "expected" / "all_results.json", "--db", tmp_path / "db", status=0
    )
    assert_the_authors_figures(folder, tmp_path / "db")
    assert query(tmp_path / "db", "SELECT settings['oracle'] AS oracle FROM runs") == [{"oracle": "implicit"}]


def test_a_quarter_of_calls_failing_changes_nothing(folder, tmp_path):
    with scripted(folder, tmp_path / "log", "--faults", "0.25") as command:
        cxrgate(*command, status=0)
    assert query(tmp_path / "db", "FROM call_metrics")[0]["retries"] > 50
    assert lines(tmp_path / "log") == lines(folder / "expected" / "requests-implicit.jsonl")
    assert_the_authors_figures(folder, tmp_path / "db")


def test_twenty_kills_at_random_moments_change_nothing(folder, tmp_path):
    """Half come while calls are in flight, and half at any time from start-up to the final load."""
    dice, log, in_flight = random.Random(5), tmp_path / "log", 3
    with scripted(folder, log, "--delay", "0.1") as command:
        command = (*command, "--concurrency", in_flight)
        for kill in range(20):
            target = lines(log).total() + dice.randint(1, 20)
            with start(*command) as process:
                if kill % 2:
                    wait_until(lambda: lines(log).total() >= target or process.poll() is not None)  # noqa: B023
                time.sleep(dice.uniform(0, 0.1 if kill % 2 else 2))
                process.kill()
        cxrgate(*command, status=0)
    assert lines(log).keys() == lines(folder / "expected" / "requests-implicit.jsonl").keys()
    assert 312 < lines(log).total() <= 312 + 20 * in_flight
    assert_the_authors_figures(folder, tmp_path / "db")
