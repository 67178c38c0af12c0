"""Intervals and paired differences for BLEU and the finding metrics, each of which is a formula on sums over cases."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cxrgate.phrasing import counted
from cxrgate.stats.cases import Cases, MetricKey, Subgroup
from cxrgate.stats.class_metrics import by_subgroup
from cxrgate.stats.estimate import Estimate, Interval, difference, unseen_patient_margins
from cxrgate.stats.methods import BOOTSTRAP
from cxrgate.stats.paired import Difference, share
from cxrgate.stats.resampling import Floats, Mask, renumber, resampled_sums
from cxrgate.stats.statistic import Statistic, Stratum, Support, strata_by_label
from cxrgate.tasks.report_generation.task import TASK

_NGRAMS = f"""
    SELECT case_id, 1 AS labelled, {", ".join(f"ngrams[{at}] AS term_{at}" for at in range(1, 11))}
    FROM stored_reference_reports LEFT JOIN stored_drafts USING (run, case_id)
    WHERE run = $run AND reference IS NOT NULL"""
_COUNTS = "SELECT case_id, position, found, missed, invented FROM finding_counts WHERE run = $of AND labelled"
_CLASSES = "SELECT class, position, band FROM finding_classes WHERE run = $run ORDER BY position"
_BLEU = "bleu"
# The weights of the found, missed and false findings in each denominator. The numerator is the first term.
_RATIOS = {"finding_f1": (2, 1, 1), "finding_sensitivity": (1, 1, 0), "finding_precision": (1, 0, 1)}


@dataclass(frozen=True)
class _Terms:
    """What each case (a column) adds to some sums."""

    values: Floats
    """Zero where the case is not scored."""
    applies: Mask
    scored: Mask

    @classmethod
    def of(cls, values: Floats, applies: Mask) -> "_Terms":
        return cls(np.nan_to_num(values), applies, applies & ~np.isnan(values).any(axis=0))

    def within(self, scored: Mask) -> "_Terms":
        return _Terms(self.values * scored, self.applies, self.scored & scored)


@dataclass(frozen=True)
class ReportStatistic(Statistic):
    run: str
    cases: Cases
    ngrams: _Terms
    findings: dict[str, _Terms]
    bands: dict[str, str | None]

    @classmethod
    def read(cls, cases: Cases, run: str) -> Self | None:
        if cases.task_of(run) != TASK.name:
            return None
        labelled, *ngrams = cases.numbers(_NGRAMS, run).values()
        classes, findings = cases.facts(_CLASSES, run), {}
        counts = cases.columns(_COUNTS, run) if classes else {}
        for each in classes:
            own = counts["position"] == each["position"]
            values, applies = np.full((3, len(cases)), np.nan), np.zeros(len(cases), np.bool_)
            values[:, counts["row"][own]] = [
                np.ma.filled(counts[name], np.nan)[own] for name in ("found", "missed", "invented")
            ]
            applies[counts["row"][own]] = True
            findings[each["class"]] = _Terms.of(values, applies)
        bands = {each["class"]: each["band"] for each in classes}
        return cls(run, cases, _Terms.of(np.array(ngrams), labelled == 1), findings, bands)

    def covers(self, key: MetricKey) -> bool:
        return key.metric == _BLEU or (key.metric in _RATIOS and bool(self.findings))

    def class_parts(self) -> dict[str, dict[str, str]]:
        return {name: {"band": band} if band else {} for name, band in self.bands.items()}

    def case_data(self) -> Iterator[tuple[str, Floats]]:
        for name, terms in {_BLEU: self.ngrams, **self.findings}.items():
            yield from ((f"{name} {at}", values) for at, values in enumerate(terms.values))

    def intervals(self, keys: Sequence[MetricKey]) -> dict[MetricKey, Interval]:
        return {key: estimate.interval() for key, estimate in self._estimates(keys).items()}

    def to_store(self) -> Iterator[tuple[MetricKey, Interval, str]]:
        keys = [key for subgroup in self.cases.subgroups for key in self.paired_keys(subgroup)]
        return ((key, interval, BOOTSTRAP) for key, interval in self.intervals(keys).items())

    def support(self, key: MetricKey) -> Support:
        terms, rows = self._terms(key), self.cases.rows(key.cases)
        cases = int(terms.scored[rows].sum())
        if key.metric == _BLEU:
            return Support(cases, counted(cases, "case"), cases, self._patients(key, terms.scored))
        is_precision = key.metric == "finding_precision"
        counts = terms.values[0] + terms.values[2 if is_precision else 1]
        n = round(counts[rows].sum())
        description = f"{counted(cases, 'case')}, {counted(n, 'reported finding' if is_precision else 'true finding')}"
        return Support(n, description, cases, self._patients(key, counts > 0))

    def strata(self, key: MetricKey) -> Iterator[Stratum]:
        terms, labels = self._terms(key), self.cases.labels(self.run)
        return strata_by_label(
            key, terms.applies, terms.scored, {name: labels[name] for name in self._members(key) if name in labels}
        )

    def paired_keys(self, subgroup: Subgroup) -> list[MetricKey]:
        keys = [MetricKey(_BLEU, None, None, None, *subgroup)] if self.ngrams.applies.any() else []
        bands = [(None, "band", band) for band in ("head", "medium", "tail") if band in self.bands.values()]
        places = [(None, None, None), *bands, *((name, None, None) for name in self.findings)] if self.findings else []
        return keys + [MetricKey(metric, *place, *subgroup) for metric in _RATIOS for place in places]

    def shared_with(self, baseline: Self | None) -> Self:
        """Where a judge found the truth uncertain in only one run, that finding is left out of both."""
        nothing = np.zeros(len(self.cases), np.bool_)
        ngrams = self.ngrams.within(baseline.ngrams.scored if baseline else nothing)
        findings = {}
        for name, own in self.findings.items():
            other = baseline.findings.get(name) if baseline else None
            shared = own.within(other.scored if other else nothing)
            findings[name] = replace(shared, applies=own.applies & other.applies) if other else shared
        return replace(self, ngrams=ngrams, findings=findings)

    def differences(self, baseline: Self | None, keys: Sequence[MetricKey]) -> Iterator[Difference]:
        shared = self.shared_with(baseline)
        after = shared._estimates(keys)
        before = replace(baseline.shared_with(self), bands=self.bands)._estimates(keys) if baseline else {}
        for key in keys:
            support, planned = shared.support(key), int(shared._terms(key).applies[self.cases.rows(key.cases)].sum())
            result = Difference(key, "higher", support.cases, share(support.cases, planned), support.patients)
            if baseline and key in before and key in after:
                change = difference(before[key], after[key], proportion=key.metric != _BLEU)
                change = change.as_resampled() if baseline.run == self.run else change
                result = result.measured(change, before[key].value, after[key].value)
            yield result

    def _members(self, key: MetricKey) -> list[str]:
        return [
            name
            for name in self.findings
            if key.class_name in (None, name) and key.part in (None, self.bands.get(name))
        ]

    def _terms(self, key: MetricKey) -> _Terms:
        """The findings of several classes are pooled."""
        if key.metric == _BLEU:
            return self.ngrams
        members = [self.findings[name] for name in self._members(key)]
        nothing = np.zeros(len(self.cases), np.bool_)
        applies, scored = (
            np.any([nothing, *(getattr(each, name) for each in members)], axis=0) for name in ("applies", "scored")
        )
        return _Terms(sum((each.values for each in members), np.zeros((3, len(self.cases)))), applies, scored)

    def _patients(self, key: MetricKey, members: Mask) -> int:
        rows = self.cases.rows(key.cases)
        return len(np.unique(self.cases.patients[rows[members[rows]]]))

    def _estimates(self, keys: Sequence[MetricKey]) -> dict[MetricKey, Estimate]:
        """Each subgroup's patients are drawn once, for all its metrics."""
        found = {}
        for subgroup, its_keys in by_subgroup(keys).items():
            if not len(rows := self.cases.rows(subgroup)):
                continue
            patients, _ = renumber(self.cases.patients[rows])
            terms = [self._terms(key) for key in its_keys]
            totals = np.array(
                [np.bincount(patients, values[rows]) for each in terms for values in each.values], np.float64
            )
            sums = np.column_stack([totals.sum(axis=1), resampled_sums(totals)])
            parts = np.split(sums, np.cumsum([len(each.values) for each in terms])[:-1])
            for key, own, its_sums in zip(its_keys, terms, parts, strict=True):
                with np.errstate(invalid="ignore", divide="ignore"):
                    values = _formula(key.metric)(its_sums)
                counting = own.scored if key.metric == _BLEU else np.array(_RATIOS[key.metric]) @ own.values > 0
                if count := self._patients(key, counting):
                    value = float(values[0])
                    found[key] = Estimate(value, values[1:] - value, unseen_patient_margins(count, value, 1 - value))
        return found


def _formula(metric: str) -> Callable[[Floats], Floats]:
    if metric == _BLEU:
        return corpus_bleu
    weights = np.array(_RATIOS[metric])
    return lambda sums: weights[0] * sums[0] / (weights @ sums)


def corpus_bleu(sums: Floats) -> Floats:
    """As the macro of that name, for each column."""
    matches, totals, length, reference_length = sums[:4], sums[4:8], sums[8], sums[9]
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, axis=0))
    score = np.exp(np.minimum(0, 1 - reference_length / length) + np.log(smoothed / totals).mean(axis=0))
    return np.where((matches[0] > 0) & (totals[3] > 0), score, 0.0)
