"""The names of the methods that give confidence intervals, and the choice among them that is in force."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple

# The defaults, which are cautious on small samples.
BOOTSTRAP = "bootstrap"
EFFECTIVE_WILSON = "wilson-effective-n"
MOVER = "mover"

PERCENTILE = "percentile"
FOR_AUROC = ("delong", "obuchowski", "hanley-mcneil")
FOR_A_SHARE = ("wilson", "clopper-pearson", "korn-graubard")
FOR_PAIRED_SHARES = ("tango",)
PUBLISHED = (*FOR_AUROC, *FOR_A_SHARE, *FOR_PAIRED_SHARES, PERCENTILE)

TITLES = {
    BOOTSTRAP: "cxrgate's cautious bootstrap over patients",
    EFFECTIVE_WILSON: "Wilson's method on the patient-effective n",
    MOVER: "MOVER, from the intervals of its parts",
    "order-statistics": "order statistics",
    "exact": "an exact count",
    "delong": "DeLong's method",
    "obuchowski": "Obuchowski's method",
    "hanley-mcneil": "Hanley and McNeil's method",
    "wilson": "Wilson's method",
    "clopper-pearson": "Clopper and Pearson's method",
    "korn-graubard": "Korn and Graubard's method",
    "tango": "Tango's method",
    PERCENTILE: "the percentile bootstrap over patients",
}

REPLICATES = 1000


class Choice(NamedTuple):
    method: str | None = None
    """A published one, or None for each metric's default."""
    replicates: int = REPLICATES

    @property
    def formula(self) -> str | None:
        """The method, if it is one that needs no resampling."""
        return None if self.method == PERCENTILE else self.method


_choice = ContextVar("choice", default=Choice())  # noqa: B039
chosen = _choice.get


@contextlib.contextmanager
def choosing(method: str | None, replicates: int = REPLICATES) -> Iterator[None]:
    """Holds for this thread, as `numpy.errstate` does, so that it reaches the bootstrap inside any task's statistic."""
    token = _choice.set(Choice(method, replicates))
    try:
        yield
    finally:
        _choice.reset(token)
