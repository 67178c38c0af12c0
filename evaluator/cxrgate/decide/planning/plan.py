"""How many positives and cases each rule of a policy needs, from a pilot run or from expected values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from duckdb import DuckDBPyConnection

from cxrgate.decide.assessment import Assessment, Baseline
from cxrgate.decide.judges import of_judges
from cxrgate.decide.judging import description
from cxrgate.decide.planning.expected import needs_pilot, supposed
from cxrgate.decide.planning.pilot import MOST_CASES, USUAL_POWER, Pilot, share_of_power
from cxrgate.decide.policy import Policy, Rule
from cxrgate.decide.run_metrics import RunMetrics
from cxrgate.errors import InputError
from cxrgate.minimums import TOO_FEW
from cxrgate.phrasing import counted
from cxrgate.stats.drawn_studies import columns_of
from cxrgate.stats.power import textbook_positives
from cxrgate.stats.published import objections
from cxrgate.store import Store, find_run
from cxrgate_common.labels import label_key

PLANNED, OUT_OF_REACH, ANY_SIZE, UNKNOWN = "planned", "not within reach", "any size", "unknown"
_AGAINST_READERS = "A rule against readers cannot be planned, since their number limits its interval too."


@dataclass(frozen=True)
class RuleSize:
    rule: int
    description: str
    status: str
    expected: float | None = None
    positives: int | None = None
    """Of the rule's class, or of the rarest in a mean."""
    cases: int | None = None
    power: float = USUAL_POWER
    method: str | None = None
    note: str = ""


def plan(
    db: Path,
    policy: Policy,
    *,
    pilot: str | None = None,
    baseline: str | None = None,
    expect: Mapping[int, float] | None = None,
    prevalence: float | None = None,
    power: float = USUAL_POWER,
) -> list[RuleSize]:
    """A row for each rule. Nothing is stored, and with expected values the database is not opened."""
    if not 0.5 <= power <= 0.99:
        raise InputError(f"--power {power:g} is not from 0.5 to 0.99; write 80% as 0.8.")
    if (pilot is None) == (not expect):
        raise InputError("Give either --pilot RUN, or --expect RULE_NUMBER=VALUE for each rule with --prevalence.")
    if pilot is None:
        if baseline is not None:
            raise InputError("--baseline goes with --pilot, as the run that the pilot is compared with.")
        return from_expected(policy, expect or {}, prevalence, power)
    if prevalence is not None:
        raise InputError("--prevalence goes with --expect; a pilot has its own.")
    with Store(db).reading() as connection:
        return from_pilot(connection, policy, pilot, baseline, power)


def from_expected(
    policy: Policy, expect: Mapping[int, float], prevalence: float | None, power: float = USUAL_POWER
) -> list[RuleSize]:
    if prevalence is not None and not 1e-4 <= prevalence <= 1 - 1e-4:
        raise InputError(f"--prevalence {prevalence:g} is not a share from 0.0001 to 0.9999; write 5% as 0.05.")
    rules = dict(enumerate(policy.rules, 1))
    for number, value in expect.items():
        if number not in rules or not math.isfinite(value):
            raise InputError(f"--expect {number}={value:g} needs a rule's number, from 1 to {len(rules)}, and a value.")
    sizes = []
    for number, rule in rules.items():
        size = RuleSize(number, _described(rule), UNKNOWN, expect.get(number), power=power)
        if rule.against_readers:
            sizes.append(replace(size, note=_AGAINST_READERS))
            continue
        if why := needs_pilot(rule):
            sizes.append(replace(size, note=f"It needs --pilot, since {why}."))
        elif number not in expect:
            sizes.append(replace(size, note=f"It has no expected value; add --expect {number}=VALUE."))
        else:
            known = {
                rules[other].metric: value
                for other, value in sorted(expect.items())
                if rules[other].metric in ("sensitivity", "specificity") and _point(rules[other]) == _point(rule)
            }
            try:
                sizes.append(_expected_size(size, policy, rule, expect[number], prevalence, known))
            except InputError as error:
                raise InputError(f"Rule {number} cannot be planned: {error}") from error
    return sizes


def _expected_size(
    size: RuleSize, policy: Policy, rule: Rule, value: float, prevalence: float | None, known: Mapping[str, float]
) -> RuleSize:
    pilot, notes, positives, negatives = supposed(rule, value, prevalence, known)
    size, scale = _scaled(size, pilot, policy, size.power)
    if scale is None:
        return size
    if rule.selectors.keys() - {"band", "seen"} or set(rule.every) - {"class"}:
        notes.append("The cases and the power are those of each subgroup or part that the rule is about.")
    if not (positives and prevalence):
        cases = _whole(scale * (pilot.evidence.cases or 0))
        return _sized(size, _whole(cases * prevalence) if prevalence else None, cases, notes)
    if rule.metric == "auroc" and rule.at_least and 0.5 <= rule.at_least < value < 1:
        textbook = _whole(textbook_positives(value, rule.at_least, negatives / positives, size.power))
        notes.append(f"Obuchowski and McClish's formula, which is not the gate's method, gives {textbook:,} positives.")
    needed = _whole(scale * positives)
    return _sized(size, needed, _whole(max(needed / prevalence, needed + _whole(scale * negatives))), notes)


def from_pilot(
    connection: DuckDBPyConnection, policy: Policy, run: str, baseline: str | None = None, power: float = USUAL_POWER
) -> list[RuleSize]:
    row = find_run(connection, run)
    figures = RunMetrics(connection, row)
    other = None if baseline is None else Baseline(connection, find_run(connection, baseline), row)
    assessment, sizes = Assessment(connection, policy, figures, other, []), []
    for number, rule in enumerate(policy.rules, 1):
        size = RuleSize(number, _described(rule), UNKNOWN, power=power)
        if rule.against_readers:
            sizes.append(replace(size, note=_AGAINST_READERS))
            continue
        if rule.is_relative and other is None:
            sizes.append(replace(size, note="It needs --baseline, a run of the other model on the pilot's cases."))
            continue
        try:
            found = [(each, assessment.pilot(each)) for each in assessment.all_evidence(rule)]
        except InputError as error:
            raise InputError(f"Rule {number} of the policy {policy.name} does not fit run {run}: {error}") from error
        if undefined := [each for each, pilot in found if pilot is None]:
            sizes.append(replace(size, note=f"The pilot leaves it undefined: {description(undefined[0], {})}."))
        else:
            size = _pilot_size(size, policy, [pilot for _, pilot in found if pilot], figures)
            doubts, _ = of_judges(connection, row, found[0][0].subject.base.metric, policy.allow)
            sizes.append(replace(size, note=" ".join(filter(None, [size.note, *doubts]))))
    return sizes


def _pilot_size(size: RuleSize, policy: Policy, pilots: Sequence[Pilot], figures: RunMetrics) -> RuleSize:
    power = share_of_power(pilots, size.power)

    def demand(pilot: Pilot) -> float:
        if pilot.interval.low == pilot.interval.high and pilot.is_met:
            return 0.0
        quick = pilot.scale(power, resampling=False) if pilot.meets else math.inf
        return max(quick, pilot.least_scale(policy.allow))

    pilot = max(pilots, key=demand) if len(pilots) > 1 else pilots[0]
    evidence, statistic = pilot.evidence, pilot.statistic
    size, scale = _scaled(replace(size, description=description(evidence, {})), pilot, policy, power)
    if scale is None:
        return size
    notes = (
        [f"It is the most demanding of {len(pilots)} results, sized for all to pass together."]
        if len(pilots) > 1
        else []
    )
    if evidence.patients is not None and evidence.patients < 3 * TOO_FEW:
        notes.append(f"The pilot's smallest group has {counted(evidence.patients, 'patient')}, so this is rough.")
    if statistic and (method := evidence.subject.rule.method) and not policy.allow.unsuitable_method:
        # Only those that no number of patients lifts.
        notes += objections(method, statistic.observations(evidence.subject.key, pilot.baseline), MOST_CASES, None)
    if (evidence.coverage or 1) < policy.allow.coverage_at_least and not evidence.counted_as_worst:
        notes.append("The pilot lacks some results, and a study that lacks as many cannot pass.")
    columns = columns_of(statistic, evidence.subject.base) if statistic else []
    positives = [int((column.scores.positive & column.scores.counted).sum()) for column in columns]
    flow = [row for row in figures.flow if evidence.subject.key.class_name in (None, row["class"])]
    rarest = min(filter(None, positives or [row["positives"] for row in flow]), default=None)
    cases = len(statistic.cases) if statistic else figures.run["completed"]
    return _sized(size, rarest and _whole(scale * rarest), _whole(scale * cases), notes)


def _scaled(size: RuleSize, pilot: Pilot, policy: Policy, power: float) -> tuple[RuleSize, float | None]:
    """With no scale, the row says why."""
    size = replace(size, expected=pilot.interval.value, method=pilot.evidence.method)
    if pilot.interval.low == pilot.interval.high and pilot.is_met and not pilot.evidence.subject.rule.method:
        return replace(size, status=ANY_SIZE, note="It is exact, so it does not depend on the number of cases."), None
    if not pilot.meets:
        note = "The expected value is no better than the criterion, so more cases will not make it pass."
        return replace(size, status=OUT_OF_REACH, note=note), None
    if math.isinf(pilot.margin):
        return replace(size, note="Its interval has no end on the side of the criterion; use a larger pilot."), None
    least = pilot.least_scale(policy.allow)
    scale = pilot.simulated_scale(power, least)
    return size, pilot.with_enough_errors(scale, policy.allow, lambda each: each.simulated_scale(power, least))


def _sized(size: RuleSize, positives: int | None, cases: int, notes: Sequence[str]) -> RuleSize:
    if cases > MOST_CASES:
        return replace(size, status=OUT_OF_REACH, note=f"It would take more than {MOST_CASES:,} cases.")
    return replace(size, status=PLANNED, positives=positives, cases=cases, note=" ".join(notes))


def _whole(count: float) -> int:
    return max(math.ceil(count - 1e-6), 1)


def _point(rule: Rule) -> object:
    return label_key(rule.class_name or ""), rule.threshold or rule.risk, rule.selectors, rule.every, rule.is_relative


def _described(rule: Rule) -> str:
    stated = ("threshold", "specificity", "sensitivity", "miss_rate", "risk", "prevalence")
    named = rule.selectors | {name: getattr(rule, name) for name in stated if getattr(rule, name) is not None}
    details = [*filter(None, [rule.class_name]), *(f"every {name}" for name in rule.every)]
    details += [f"{name} {value}" for name, value in named.items()]
    metric = f"{rule.metric} ({', '.join(details)})" if details else rule.metric
    return f"{metric} {rule.bar[0].replace('_', ' ')} {rule.bar[1]:g}"
