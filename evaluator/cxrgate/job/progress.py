"""What the pods of a Job tell each other, later Jobs and the metrics. It holds no patient data."""

import contextlib
import json
import time
from dataclasses import dataclass
from typing import Any


def event_line(shard: int | None, facts: dict[str, Any]) -> bytes:
    # The first newline ends any line that a full disk cut short.
    return f"\n{json.dumps(facts | {'shard': shard, 'at': round(time.time(), 3)})}\n".encode()


@dataclass(frozen=True)
class Progress:
    run: str
    events: list[dict[str, Any]]
    """Oldest first."""

    @classmethod
    def parse(cls, run: str, lines: bytes) -> "Progress":
        events = []
        for line in lines.splitlines():
            with contextlib.suppress(ValueError):
                events.append(json.loads(line))
        return cls(run, sorted(events, key=lambda event: event.get("at", 0)))

    def all(self, fact: str) -> list[str]:
        return [str(event[fact]) for event in self.events if event.get(fact) is not None]

    def first(self, fact: str) -> str | None:
        return next(iter(self.all(fact)), None)

    def time_of(self, fact: str) -> float:
        """Zero if it has not happened, or was recorded by a version that kept no times."""
        return next((float(event.get("at", 0)) for event in self.events if fact in event), 0)

    def is_of(self, release: str, evaluation: str) -> bool:
        return (self.first("release"), self.first("evaluation")) == (release, evaluation)

    @property
    def started(self) -> float:
        return self.time_of("started")

    @property
    def verdict(self) -> str | None:
        """pass, fail, inconclusive or alarm, once the report is stored too."""
        verdict = self.first("verdict")
        return verdict if self.first("report") and verdict != "bad_input" else None

    @property
    def stored_run(self) -> str:
        """The run with the results, which is an earlier one if this Job only repeated its verdict."""
        return self.first("repeats") or self.run

    @property
    def state(self) -> str:
        """concluded, bad_input, superseded, outage or running."""
        if self.verdict:
            return "concluded"
        of_shards = {event.get("shard"): event["state"] for event in self.events if "state" in event}
        return next(
            (state for state in ("superseded", "bad_input", "outage") if state in of_shards.values()), "running"
        )

    @property
    def has_ended(self) -> bool:
        return self.state not in ("running", "outage")
