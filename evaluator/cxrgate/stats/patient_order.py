"""Numbers the patients by their data, so that no name of a patient or a case can move a bootstrap interval."""

import zlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from cxrgate.stats.cases import Cases
from cxrgate.stats.resampling import Floats
from cxrgate.stats.statistic import Statistic

_MISSING = -0.7390851332
"""Any number that is unlikely to be a result."""


def order_patients(cases: Cases, *runs: Sequence[Statistic]) -> None:
    """Patients who tie have the same results in the same subgroups, so it does not matter which comes first.

    Two runs are summed first, so that swapping baseline and candidate mirrors an interval.
    """
    by_run = [_by_case(cases, (column for statistic in run for column in statistic.case_data())) for run in runs]
    results = np.sum(by_run, axis=0)
    finer = results + _by_case(cases, [("candidate", by_run[-1]), *_memberships(cases)])
    # The sine keeps apart two patients whose cases differ but add up to the same. Rounding hides the order of the sum.
    keys = [np.bincount(cases.patients, 2 + np.sin(each)).round(11) for each in (finer, results)]
    cases.patients = np.argsort(np.lexsort(keys))[cases.patients]


def _by_case(cases: Cases, columns: Iterable[tuple[str, Floats]]) -> Floats:
    """A weighted sum, not a hash: noise in a score's last digits then moves a patient by a place at most."""
    total = np.zeros(len(cases))
    for name, values in columns:
        total += (1 + zlib.crc32(name.encode()) / 2**32) * np.where(np.isfinite(values), values, _MISSING)
    return total


def _memberships(cases: Cases) -> Iterator[tuple[str, Floats]]:
    for subgroup, rows in cases.subgroups.items():
        yield str(subgroup), np.bincount(rows, minlength=len(cases)).astype(np.float64)
    for kind in "excluded", "unpredicted", "unpredicted_view":
        yield kind, cases.left_out(kind).astype(np.float64)
