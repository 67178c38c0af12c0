"""What a row reports."""

from dataclasses import dataclass

HEADER = "| work | cxrgate | peer | figure | must | aim | verdict |\n| --- | --- | --- | --- | --- | --- | --- |"


class BenchError(Exception):
    """The work was not done as it should be, so its time means nothing."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise BenchError(otherwise)


@dataclass(frozen=True)
class Figure:
    work: str
    ours: str
    peer: str
    value: float
    unit: str
    must: float | None = None
    aim: float | None = None
    lower_is_better: bool = False

    def __str__(self) -> str:
        figure = f"{self.value:.{1 if self.value >= 10 else 2}f}{self.unit}"
        targets = ("" if target is None else f"{target:g}" for target in (self.must, self.aim))
        return f"| {' | '.join((self.work, self.ours, self.peer, figure, *targets, self._verdict()))} |"

    def _verdict(self) -> str:
        if self.must is not None and not self._reaches(self.must):
            return "**must missed**"
        if self.aim is not None:
            return "aim met" if self._reaches(self.aim) else "aim missed"
        return "" if self.must is None else "met"

    def _reaches(self, target: float) -> bool:
        return self.value <= target if self.lower_is_better else self.value >= target
