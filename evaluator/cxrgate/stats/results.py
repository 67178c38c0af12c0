"""The installed statistics, found by entry point, that a run's results give."""

import inspect
import logging
from functools import cache, cached_property
from typing import Any

from cxrgate.stats import on_demand
from cxrgate.stats.calibration_line import IDEAL
from cxrgate.stats.cases import Cases, MetricKey
from cxrgate.stats.class_statistic import ClassStatistic
from cxrgate.stats.patient_order import order_patients
from cxrgate.stats.resampling import Mask
from cxrgate.stats.statistic import DeclinedAs, Statistic
from cxrgate_common.plugins import load_group

log = logging.getLogger(__name__)

GROUP = "cxrgate.statistics"


@cache
def _installed() -> list[type[Statistic]]:
    found = load_group(GROUP, _checked)
    for name, reason in found.broken.items():
        log.warning("the statistic %s cannot be loaded (%s), so its metrics get no intervals.", name, reason)
    return list(found.usable.values())


def _checked(name: str, kind: Any) -> type[Statistic]:
    if not (isinstance(kind, type) and issubclass(kind, Statistic)) or inspect.isabstract(kind):
        raise TypeError("the entry point is not a complete subclass of Statistic")
    if getattr(kind, "better", "higher") not in ("higher", "lower"):
        raise ValueError("its `better` is neither 'higher' nor 'lower'")
    return kind


class RunStatistics:
    def __init__(self, cases: Cases, run: str) -> None:
        self.cases, self._run = cases, run
        self.all = [statistic for kind in _installed() if (statistic := kind.read(cases, run))]
        order_patients(cases, self.all)
        self._counting: dict[tuple[type[Statistic], DeclinedAs], Statistic] = {}

    @cached_property
    def declined(self) -> Mask:
        return self.cases.declined(self._run)

    def covering(self, key: MetricKey, declined_as: DeclinedAs | None = None) -> Statistic | None:
        if key.metric in on_demand.METRICS:
            # A decline has a call but no risk, so calibration cannot count it.
            classes = self.covering(MetricKey("mauroc"), None if key.metric in IDEAL else declined_as)
            if isinstance(classes, ClassStatistic):
                return on_demand.OnDemandStatistic.of(classes, key)
        found = next((statistic for statistic in self.all if statistic.covers(key)), None)
        if found is None or declined_as is None or not self.declined.any():
            return found
        if (kind := (type(found), declined_as)) not in self._counting:
            self._counting[kind] = found.counting_declines(self.declined, declined_as)
        return self._counting[kind]

    def like(self, other: Statistic) -> Statistic | None:
        """This run's statistic of the same kind as another run's."""
        return next((statistic for statistic in self.all if type(statistic) is type(other)), None)
