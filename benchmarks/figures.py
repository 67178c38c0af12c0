"""What a row reports."""

from dataclasses import dataclass

HEADER = "| work | cxrgate | compared with | result |\n| --- | --- | --- | --- |"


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

    def __str__(self) -> str:
        result = f"{self.value:.{1 if self.value >= 10 else 2}f}{self.unit}"
        return f"| {self.work} | {self.ours} | {self.peer} | {result} |"
