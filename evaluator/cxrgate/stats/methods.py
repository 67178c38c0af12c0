"""The names of the methods that give confidence intervals, and the choice among them that is in force."""

import contextlib
import re
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple

# The defaults, which are cautious on small samples.
BOOTSTRAP = "bootstrap"
EFFECTIVE_WILSON = "wilson-effective-n"
MOVER = "mover"
MULTIREADER = "obuchowski-rockette"

PERCENTILE = "percentile"
FOR_AUROC = ("delong", "obuchowski", "hanley-mcneil")
FOR_A_SHARE = ("wilson", "clopper-pearson", "korn-graubard")
FOR_PAIRED_SHARES = ("tango",)
FOR_LARGE_SAMPLES = (*FOR_AUROC, PERCENTILE)
PUBLISHED = (*FOR_AUROC, *FOR_A_SHARE, *FOR_PAIRED_SHARES, PERCENTILE)

TITLES = {
    BOOTSTRAP: "cxrgate's cautious bootstrap over patients",
    EFFECTIVE_WILSON: "Wilson's method on the patient-effective n",
    MOVER: "MOVER, from the intervals of its parts",
    MULTIREADER: "Obuchowski and Rockette's method, widened for small samples",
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


def published_method(name: str) -> str:
    """As we spell it, from "DeLong" or "Hanley and McNeil". Raises ValueError for any other name."""
    letters = re.sub(r"\band\b|[\W_]", "", name.lower())
    if found := next((method for method in PUBLISHED if method.replace("-", "") == letters), None):
        return found
    raise ValueError(f"the published methods are {', '.join(PUBLISHED)}; leave it out for the default")


def method_misfit(method: str, metric: str, *, paired: bool) -> str | None:
    """Why a method cannot fit a rule, as far as the names tell."""
    if method in FOR_AUROC and metric != "auroc":
        return f"which is for the auroc of one class, not for {metric}"
    if method not in (*FOR_AUROC, PERCENTILE) and metric == "auroc":
        return f"which is for a share; for auroc use {' or '.join(FOR_AUROC)}"
    if method in FOR_A_SHARE and paired:
        return "which has no paired form; against a baseline use tango or percentile"
    if method in FOR_PAIRED_SHARES and not paired:
        return f"which is for a difference from a baseline; for one share use {' or '.join(FOR_A_SHARE)}"
    return None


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
