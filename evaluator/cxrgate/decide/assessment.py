"""Gives each rule its results: gathers the evidence, finds its shortcomings, and asks what unknowns could change."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from duckdb import DuckDBPyConnection

from cxrgate.decide import shortcomings
from cxrgate.decide.compare import cases_lacking, pair
from cxrgate.decide.evidence import Evidence, against_baseline, gather
from cxrgate.decide.judges import of_judges
from cxrgate.decide.judging import by_interval, in_words, judge
from cxrgate.decide.planning.advice import more_cases
from cxrgate.decide.planning.pilot import Pilot
from cxrgate.decide.policy import Policy, Rule
from cxrgate.decide.readers import of_readers
from cxrgate.decide.rule_method import by_rule_method, method_remarks, refuse_unfit, settled, unsuitable
from cxrgate.decide.run_metrics import RunMetrics
from cxrgate.decide.selection import dimensions
from cxrgate.decide.settings import RunSettings
from cxrgate.decide.subject import Positives, Subject
from cxrgate.decide.threshold_history import ThresholdHistory
from cxrgate.decide.verdict import RuleResult
from cxrgate.decide.worst_case import slowest_case, unknown_subgroup, worst_case
from cxrgate.errors import InputError
from cxrgate.phrasing import counted
from cxrgate.stats.cases import UNKNOWN, Cases
from cxrgate.stats.methods import REPLICATES, choosing
from cxrgate.stats.resampling import Mask
from cxrgate.stats.statistic import Statistic
from cxrgate.store import Row, fetch
from cxrgate.task.registry import find_task
from cxrgate_common.labels import label_key

_SEVERITY = ("pass", "inconclusive", "fail")
# Nobody declared these views, so their studies are treated as cases that were excluded by hand.
_EXCLUDED = ("excluded", "unpredicted_view")


class Baseline:
    def __init__(self, connection: DuckDBPyConnection, row: Row, candidate: Row) -> None:
        self.pairing = pair(connection, row, candidate)
        self.figures = RunMetrics(connection, row)
        self.thresholds = ThresholdHistory(connection, row, gated=candidate)
        self.lacking = cases_lacking(connection, candidate["run"], of=row["run"])
        query = """
            SELECT count(*) AS n FROM stored_cases WHERE run = $candidate AND case_id IN (
                SELECT case_id FROM stored_exclusions WHERE run = $baseline
                UNION ALL SELECT case_id FROM stored_left_out WHERE run = $baseline AND kind = 'unpredicted_view'
            )"""
        self.excluded: int = fetch(connection, query, {"candidate": candidate["run"], "baseline": row["run"]})[0]["n"]


class Assessment:
    def __init__(
        self,
        connection: DuckDBPyConnection,
        policy: Policy,
        own: RunMetrics,
        baseline: Baseline | None,
        general: list[str],
    ) -> None:
        """`general` are shortcomings of every estimate."""
        self._policy, self._allow, self._own, self._baseline = policy, policy.allow, own, baseline
        self._connection, self._task = connection, find_task(own.run["task"])
        self._settings = RunSettings(connection, own.run, self._task)
        try:
            self._unexpected = self._settings.unexpected(policy.expected)
        except InputError as error:
            raise InputError(
                f"`expect` in the policy {policy.name} does not fit run {own.run['run']}: {error}"
            ) from error
        self._general = general
        self._vanished: list[str] = []
        self._thresholds = ThresholdHistory(connection, own.run, gated=own.run)
        self.classes: set[str | None] = set()
        """Those that the rules so far were about. None stands for all."""
        self.notes: list[str] = []

    def results(self, number: int, rule: Rule) -> list[RuleResult]:
        return [self._result(number, each) for each in self._selected(rule)]

    def all_evidence(self, rule: Rule) -> list[Evidence]:
        """All that must meet the criterion for the rule to pass."""
        return [each for overall in self._selected(rule) for each in (overall, *self._on_positives(overall))]

    def pilot(self, evidence: Evidence) -> Pilot | None:
        held = evidence.subject.statistic(self._own.held), None
        return evidence.interval and Pilot(
            evidence, evidence.interval, *(self._statistics(evidence) if evidence.paired else held)
        )

    def _selected(self, rule: Rule) -> list[Evidence]:
        figures, declined_as = self._own.selected_by(rule), self._policy.declined_as
        found = self._evidence([Subject(rule, figure, declined_as=declined_as) for figure in figures])
        self._vanished = self._vanished_groups(found)
        self.classes |= {each.subject.key.class_name for each in found}
        return [each for each in found if self._is_judged(each)] or found

    def _is_judged(self, evidence: Evidence) -> bool:
        """`every` passes over a class that was never evaluated, or the unknown subgroup, if the policy allows it."""
        key, rule = evidence.subject.key, evidence.subject.rule
        if key.subgroup == UNKNOWN and self._allow.unknown_subgroups and _is_on_every_subgroup(evidence.subject):
            return False
        never_evaluated = rule.class_name is None and key.class_name is not None and evidence.coverage is None
        return not (never_evaluated and self._allow.missing_classes)

    def _evidence(self, subjects: Sequence[Subject]) -> list[Evidence]:
        refuse_unfit(subjects[0], subjects[0].statistic(self._own.held))
        return by_rule_method(subjects, self._gathered)

    def _gathered(self, subjects: Sequence[Subject]) -> list[Evidence]:
        found = gather(subjects, self._own)
        if self._baseline and subjects[0].rule.is_relative:
            found = against_baseline(found, self._baseline.pairing, self._baseline.figures)
        return [self._missing_as_worst(each) for each in found] if self._policy.missing_as_worst else found

    def _on_positives(self, evidence: Evidence) -> list[Evidence]:
        subject = evidence.subject
        statistic = subject.statistic(self._own.held)
        sources = subject.sources(statistic.cases) if statistic else []
        structures = dict.fromkeys(name for key in sources for name in statistic.structures(key)) if statistic else {}
        restricted = [self._evidence([replace(subject, among=Positives(name))])[0] for name in structures]
        if self._allow.missing_classes and subject.key.class_name is None:
            restricted = [each for each in restricted if each.n] or restricted
        return restricted

    def _result(self, number: int, evidence: Evidence) -> RuleResult:
        """The metric's own result, unless it does worse on the images that hold a structure."""
        overall, *results = (self._judged(number, each) for each in (evidence, *self._on_positives(evidence)))
        worst = max([overall, *results], key=lambda result: _SEVERITY.index(result.result))
        if worst.result != "pass" or not results:
            return worst
        fewest = min(result.fewest_patients or 0 for result in results)
        reason = " ".join(result.reason for result in (overall, *results))
        return replace(overall, reason=reason, fewest_patients=fewest)

    def _judged(self, number: int, evidence: Evidence) -> RuleResult:
        found, tolerated = self._shortcomings(evidence), list[str]()
        base = evidence.subject.base.metric
        doubts, judge_scores = of_judges(self._connection, self._own.run, base, self._allow)
        found += doubts
        if self._baseline and evidence.subject.rule.is_relative:
            doubts, _ = of_judges(self._connection, self._baseline.figures.run, base, self._allow)
            found += [f"In the baseline: {doubt}" for doubt in doubts]
        if evidence.subject.rule.method:
            refused, tolerated = unsuitable(evidence, *self._statistics(evidence), self._allow)
            found += refused
        if not found and evidence.interval and by_interval(evidence.interval, evidence.subject) == "pass":
            found = self._could_change(evidence)
        metric = self._task.metric(base)
        settings = {name: self._settings.values.get(name) for name in metric.defined_by}
        remarks = method_remarks(evidence) + tolerated + judge_scores
        remarks += evidence.declines.remarks(evidence.subject, "The model")
        remarks += evidence.baseline_declines.remarks(evidence.subject, "The baseline")
        advice = more_cases(pilot, self._allow) if (pilot := self.pilot(evidence)) else None
        return judge(number, evidence, advice, found, remarks + self._unknown_remarks(evidence), settings)

    def _shortcomings(self, evidence: Evidence) -> list[str]:
        subject, allow, worst = evidence.subject, self._allow, evidence.counted_as_worst
        exact = subject.key.metric == "coverage"
        found = shortcomings.of_run(self._own, "The run", allow, failures_count=not (exact or worst))
        # A paired difference covers only the cases that both runs hold.
        lifted = worst and not evidence.paired
        found += shortcomings.of_unpredicted(self._own, "The run", allow, evidence.tallies, counted_as_worst=lifted)
        uncounted_declines = not (exact or subject.declined_as or subject.statistic(self._own.held))
        found += shortcomings.of_declines(self._own, "The model", allow) if uncounted_declines else []
        histories = [self._thresholds]
        if (baseline := self._baseline) and subject.rule.is_relative:
            histories.append(baseline.thresholds)
            found += shortcomings.of_run(baseline.figures, "The baseline", allow)
            found += shortcomings.of_declines(baseline.figures, "The baseline", allow) if uncounted_declines else []
            found += shortcomings.of_unpredicted(baseline.figures, "The baseline", allow, evidence.baseline_tallies)
            if baseline.lacking and not allow.missing_baseline_cases:
                found.append(
                    f"The run lacks {baseline.lacking:,} of the baseline's cases (allow: missing_baseline_cases)."
                )
            if baseline.excluded and not allow.excluded:
                found.append(f"The baseline excluded {baseline.excluded:,} of the run's cases (allow: excluded).")
        if subject.reference and self._settings.changed_after_registering and not allow.changed_thresholds:
            found.append(
                f"It is measured from {subject.reference}, a choice that changed after the policy was registered "
                "(allow: changed_thresholds)."
            )
        if subject.rule.against_readers:
            found += of_readers(self._connection, subject, self._own, allow)
        for history in histories:
            notes, changes = history.of(subject.rule, evidence.thresholds or ())
            self.notes += notes
            found += [] if allow.changed_thresholds else changes
        found += (
            shortcomings.of_evidence(evidence, allow) if evidence.interval else shortcomings.decline_advice(evidence)
        )
        return found + self._vanished + self._unexpected + ([] if exact else self._general)

    def _statistics(self, evidence: Evidence) -> tuple[Statistic | None, Statistic | None]:
        """The run's, and the baseline's where they are paired."""
        if evidence.paired and self._baseline:
            pairing = self._baseline.pairing
            return evidence.subject.statistic(pairing.candidate), evidence.subject.statistic(pairing.baseline)
        return evidence.subject.statistic(self._own.listed), None

    def _taken_as_worst(self, cases: Cases) -> Mask:
        return ~cases.left_out(*_EXCLUDED) & self._policy.missing_as_worst

    def _missing_as_worst(self, evidence: Evidence) -> Evidence:
        statistic, baseline = self._statistics(evidence)
        if statistic is None or not evidence.interval:
            return evidence
        if any(each.scored < each.held + each.unpredicted for each in evidence.tallies):
            worst = worst_case(evidence, statistic, baseline, self._taken_as_worst(statistic.cases), np.arange(0))
            return replace(evidence, interval=worst, counted_as_worst=True) if worst else evidence
        return replace(evidence, counted_as_worst=any(row["failed"] or row["unpredicted"] for row in self._own.flow))

    def _could_change(self, evidence: Evidence) -> list[str]:
        """A pass must stand whatever the excluded cases' results were, and whichever subgroup the unknown are in."""
        statistic, baseline = self._statistics(evidence)
        if statistic is None:
            return self._could_change_in_sql(evidence)
        subject, cases = evidence.subject, statistic.cases
        missing, causes, keys = self._taken_as_worst(cases), [], []
        if not self._allow.excluded and (excluded := cases.left_out(*_EXCLUDED)).any():
            missing |= excluded
            causes.append(f"the {counted(int(excluded.sum()), 'excluded case')}")
            keys.append("excluded")
        unknown = unknown_subgroup(evidence, cases)
        if self._allow.unknown_subgroups or _is_on_every_subgroup(subject):
            unknown = unknown[:0]
        if len(unknown):
            missing[unknown] |= ~self._lifted(cases)[unknown]
            causes.append(f"the {counted(len(unknown), 'case')} of unknown {subject.key.subgroup_by}")
            keys.append("unknown_subgroups")
        if not causes:
            return []

        def at_their_worst(_: object = None) -> list[Evidence]:
            return [replace(evidence, interval=worst_case(evidence, statistic, baseline, missing, unknown))]

        with choosing(subject.rule.method, evidence.replicates or REPLICATES):
            worst = settled(at_their_worst(), at_their_worst)[0].interval
        if worst and by_interval(worst, subject) == "pass":
            return []
        at_worst = f", to {in_words(worst, subject)} at worst" if worst else ""
        return [f"But {' and '.join(causes)} could change it{at_worst} (allow: {', '.join(keys)})."]

    def _lifted(self, cases: Cases) -> Mask:
        """The left-out cases that the policy lets a rule ignore altogether."""
        excluded = cases.left_out(*_EXCLUDED) & self._allow.excluded
        return excluded | (cases.left_out("unpredicted") & (self._allow.unpredicted == 1))

    def _could_change_in_sql(self, evidence: Evidence) -> list[str]:
        """For a metric with no statistic. Coverage and an audit describe the run itself, and not the listed cases."""
        subject = evidence.subject
        if self._allow.excluded or subject.key.metric in ("coverage", "audit_flags") or subject.key.part_by == "probe":
            return []
        if not (excluded := int(self._own.listed.cases.left_out(*_EXCLUDED).sum())):
            return []
        worst = slowest_case(self._connection, self._own.run["run"], evidence, excluded)
        if worst and by_interval(worst, subject) == "pass":
            return []
        return [f"But the {counted(excluded, 'excluded case')} could change it (allow: excluded)."]

    def _vanished_groups(self, found: Sequence[Evidence]) -> list[str]:
        """`every` must not pass for want of the site, or the kind of question, at which the model fails."""
        subject = found[0].subject
        every = {label_key(name) for name in subject.rule.every}
        if not every or (statistic := subject.statistic(self._own.listed)) is None:
            return []
        cases = statistic.cases
        if not (missing := cases.left_out() & ~self._lifted(cases)).any():
            return []
        judged, shortcomings = {each.subject.key.cases for each in found}, []
        gone = [
            f"{by} {value}"
            for (by, value), rows in cases.subgroups.items()
            if by and every & {label_key(by), "subgroup"} and not subject.key.is_gap
            if (by, value) not in judged and value != subject.reference and missing[rows].any()
        ]
        if gone:
            shortcomings.append(
                f"No result covers the left-out cases of {', '.join(gone)} (allow: excluded, unpredicted)."
            )
        parts = every & {label_key(name) for name in dimensions(subject.figure) if name != subject.key.subgroup_by}
        if parts and not statistic.class_parts():
            shortcomings.append(f"The excluded cases may be of a {min(parts)} that no other case is (allow: excluded).")
        return shortcomings

    def _unknown_remarks(self, evidence: Evidence) -> list[str]:
        subject, statistic = evidence.subject, evidence.subject.statistic(self._own.held)
        if (
            not statistic
            or _is_on_every_subgroup(subject)
            or not len(rows := unknown_subgroup(evidence, statistic.cases))
        ):
            return []
        key = subject.base._replace(subgroup=UNKNOWN)
        interval = statistic.intervals([key]).get(key)
        own = f", and their {key.metric} is {interval.value:.3f}" if interval else ""
        remark = f"{counted(len(rows), 'case has', 'cases have')} no recorded {key.subgroup_by}"
        self.notes.append(f"{remark}.")
        return [f"{remark}{own}."]


def _is_on_every_subgroup(subject: Subject) -> bool:
    """Then the unknown subgroup has a result of its own."""
    by, every = subject.key.subgroup_by, {label_key(name) for name in subject.rule.every}
    return by is not None and not subject.key.is_gap and bool(every & {label_key(by), "subgroup"})
