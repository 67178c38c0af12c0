"""CPU a request on CheXpercept conversations with real radiographs, beside Inspect AI."""

import json
import re
import statistics
from collections.abc import Callable, Iterator

from benchmarks.figures import Figure, require
from benchmarks.processes import Server, run
from benchmarks.workbench import IN_FLIGHT, MODEL, PEERS, Bundle, Workbench
from cxrgate.tasks.chexpercept.wording import SYSTEM

Client = Callable[[Workbench, Bundle, Server], float]
"""Holds every conversation, and gives the CPU seconds that it took."""

# With no oracle, no history is rewritten, so that the peer's requests are the same.
_SAME_REQUESTS = ("--oracle", "none")
# Inspect AI sends a reply's reasoning back with other spacing, and with an attribute of its own.
_THINKING = re.compile(r"(\\n)*<think.*?</think>(\\n)*")


def measure(bench: Workbench) -> Iterator[Figure]:
    seen = [_requests_of(client, bench) for client in (_inspect, _separate, _embedded)]
    require(seen[0] and seen[0] == seen[1] == seen[2], "the clients do not send the same requests.")
    # In turns, since a shared machine's speed wanders.
    rounds = [[_ms_a_request(client, bench) for client in (_inspect, _separate, _embedded)] for _ in range(3)]
    peer, separate, embedded = map(statistics.median, zip(*rounds, strict=True))
    for gateway, ours in (("separate", separate), ("embedded", embedded)):
        work = f"conversations, gateway {gateway}: CPU a request"
        yield Figure(work, f"{ours:.2f} ms", f"Inspect AI {peer:.1f} ms", peer / ours, " times less")


def _requests_of(client: Client, bench: Workbench) -> list[str]:
    """As the endpoint saw them. It tells small images apart by their colour."""
    bundle, log = bench.bundle(1, photos=False), bench.new_path("requests.jsonl")
    with bench.endpoint(bundle, "--log", log) as endpoint:
        client(bench, bundle, endpoint)
    return sorted(_THINKING.sub("", log.read_text()).splitlines())


def _ms_a_request(client: Client, bench: Workbench) -> float:
    """The difference between a long run and a short one leaves start-up out."""
    short, long = bench.bundle(1, photos=True), bench.bundle(10, photos=True)
    with bench.endpoint(long) as endpoint:
        for path in long.folder.rglob("*.png"):
            path.read_bytes()  # or the first client would pay for the disk
        seconds = client(bench, long, endpoint) - client(bench, short, endpoint)
    return 1000 * seconds / (len(long.replies) - len(short.replies))


def _embedded(bench: Workbench, bundle: Bundle, endpoint: Server) -> float:
    return bench.converse(bundle, "--endpoint", endpoint.url, *_SAME_REQUESTS).cpu_seconds


def _separate(bench: Workbench, bundle: Bundle, endpoint: Server) -> float:
    with bench.gateway(endpoint.url) as gateway:
        idle = gateway.cpu_seconds()
        evaluator = bench.converse(bundle, "--gateway", gateway.address, *_SAME_REQUESTS)
        return evaluator.cpu_seconds + gateway.cpu_seconds() - idle


def _inspect(bench: Workbench, bundle: Bundle, endpoint: Server) -> float:
    folder = bench.new_path("inspect")
    folder.mkdir()
    plan, replies = folder / "plan.json", folder / "replies.jsonl"
    cases = [
        [{"step": f"{case.id}/{each.step}", "text": each.text, "images": each.images} for each in case.questions]
        for case in bundle.cases
    ]
    plan.write_text(json.dumps({"system": SYSTEM, "cases": cases}))
    cost = run(
        bench.peer("inspect"), "eval", "inspect_task.py", "-T", f"plan={plan}", "-T", f"replies={replies}",
        "--model", f"openai-api/mock/{MODEL}", "--max-connections", IN_FLIGHT, "--log-dir", folder,
        "--display", "none", "--ctl-server", "false",
        environment={"MOCK_BASE_URL": endpoint.url, "MOCK_API_KEY": "none", "XDG_DATA_HOME": str(folder)},
        folder=PEERS,
    )  # fmt: skip
    lines = replies.read_text().splitlines() if replies.exists() else []
    heard = {step for line in lines for step in json.loads(line)}
    require(heard == bundle.replies.keys(), f"Inspect AI got {len(heard)} of {len(bundle.replies)} replies.")
    return cost.cpu_seconds
