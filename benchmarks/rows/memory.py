"""Each process's peak memory on conversations with real radiographs, and at ten times the cases."""

from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.workbench import Bundle, Workbench

# Long enough that all 32 are waiting for the model, with their images held.
_REPLY_SECONDS = 0.05


def measure(bench: Workbench) -> Iterator[Figure]:
    small, large = bench.bundle(10, photos=True), bench.bundle(100, photos=True)
    before, after = _peaks(bench, small), _peaks(bench, large)
    for process in before:
        yield from peak_and_growth(process, (len(small.cases), before[process]), (len(large.cases), after[process]))


def peak_and_growth(process: str, small: tuple[int, float], large: tuple[int, float]) -> Iterator[Figure]:
    """Each size is a number of cases and a peak."""
    (few, low), (many, high) = small, large
    yield Figure(f"peak memory, {process}, {few:,} cases", "", "", low, " MB")
    yield Figure(f"at {many:,} cases", f"{high:.0f} MB", "", 100 * (high / low - 1), "% more")


def _peaks(bench: Workbench, bundle: Bundle) -> dict[str, float]:
    with bench.endpoint(bundle, "--delay", _REPLY_SECONDS) as endpoint, bench.gateway(endpoint.url) as gateway:
        return {
            "evaluator": bench.converse(bundle, "--gateway", gateway.address).peak_mb,
            "gateway": gateway.peak_mb(),
            "evaluator with the gateway embedded": bench.converse(bundle, "--endpoint", endpoint.url).peak_mb,
        }
