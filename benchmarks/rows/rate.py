"""How full a slow endpoint is kept, from the command's start to its end."""

from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.workbench import Workbench

_REPLY_SECONDS = 0.5
_IN_FLIGHT = 128


def measure(bench: Workbench) -> Iterator[Figure]:
    bundle = bench.bundle(100, photos=False)
    with bench.endpoint(bundle, "--delay", _REPLY_SECONDS) as endpoint:
        # So that the libraries are read from memory, not from the disk.
        bench.converse(bench.bundle(1, photos=False), "--endpoint", endpoint.url)
        seconds = bench.converse(bundle, "--endpoint", endpoint.url, in_flight=_IN_FLIGHT).seconds
    ideal = len(bundle.replies) * _REPLY_SECONDS / _IN_FLIGHT
    work = f"{len(bundle.replies):,} questions, {_REPLY_SECONDS} s a reply, {_IN_FLIGHT} in flight"
    yield Figure(work, f"{seconds:.1f} s", f"ideal {ideal:.1f} s", 100 * ideal / seconds, "%")
