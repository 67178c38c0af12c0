"""All the statistics that a run's results give."""

from cxrgate.stats.cases import Cases, Key
from cxrgate.stats.class_statistic import ClassStatistic
from cxrgate.stats.mean_statistic import MeanStatistic
from cxrgate.stats.statistic import Statistic

_STATISTICS: tuple[type[Statistic], ...] = (ClassStatistic, MeanStatistic)


class RunStatistics:
    def __init__(self, cases: Cases, run: str) -> None:
        self.cases = cases
        self.all = [statistic for kind in _STATISTICS if (statistic := kind.read(cases, run))]

    def covering(self, key: Key) -> Statistic | None:
        return next((statistic for statistic in self.all if statistic.covers(key)), None)

    def like(self, other: Statistic) -> Statistic | None:
        """This run's statistic of the same kind as another run's."""
        return next((statistic for statistic in self.all if type(statistic) is type(other)), None)
