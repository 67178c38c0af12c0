"""How full a slow endpoint is kept, from the command's start to its end, and to the last reply."""

import time
from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.workbench import Workbench, query

_REPLY_SECONDS = 0.5
_IN_FLIGHT = 128


def measure(bench: Workbench) -> Iterator[Figure]:
    bundle, db = bench.bundle(100, photos=False), bench.new_path("results.duckdb")
    with bench.endpoint(bundle, "--delay", _REPLY_SECONDS) as endpoint:
        # So that the libraries and the benchmark's files are read from memory, not from the disk.
        bench.converse(bench.bundle(1, photos=False), "--endpoint", endpoint.url)
        for path in bundle.folder.rglob("*.*"):
            path.read_bytes()
        started = time.time()
        seconds = bench.converse(bundle, "--endpoint", endpoint.url, in_flight=_IN_FLIGHT, db=db).seconds
    answered = query(db, "SELECT epoch(max(ended_at)) FROM stored_results")[0][0] - started
    ideal = len(bundle.replies) * _REPLY_SECONDS / _IN_FLIGHT
    work = f"{len(bundle.replies):,} questions, {_REPLY_SECONDS} s a reply, {_IN_FLIGHT} in flight"
    for title, ours in (
        (f"{work}: the whole command", seconds),
        ("the same, from its start to the last reply", answered),
    ):
        yield Figure(title, f"{ours:.2f} s", f"ideal {ideal:.2f} s", 100 * ideal / ours, "%")
