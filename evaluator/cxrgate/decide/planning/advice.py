"""How many more cases would settle an inconclusive rule."""

import math

from cxrgate.decide.judging import Advice, by_interval
from cxrgate.decide.planning.pilot import MOST_CASES, USUAL_POWER, Pilot
from cxrgate.decide.policy import Allowances

# A second bootstrap tells the cautious part of a margin from the rest. It matters on few patients, and must be quick.
_MOST_PATIENTS, _MOST_SCORES = 200, 30_000
_MOST_GROWTH, _ALWAYS_IN_REACH = 100, 100_000


def more_cases(pilot: Pilot, allow: Allowances) -> Advice | None:
    """The size that a plan finds before any simulation, less the cases in hand."""
    evidence, (_, low, high) = pilot.evidence, pilot.interval
    # Against readers, more cases may never settle it: their number limits the interval too.
    if not evidence.cases or math.isinf(pilot.margin) or evidence.subject.rule.against_readers:
        return None
    scale, purpose = pilot.least_scale(allow), "to have enough patients"
    if low < high and by_interval(pilot.interval, evidence.subject) == "inconclusive":
        resampling = (evidence.patients or 0) <= _MOST_PATIENTS and pilot.scores <= _MOST_SCORES
        scale = max(scale, pilot.scale(USUAL_POWER, resampling=resampling))
        scale = pilot.with_enough_errors(scale, allow, lambda each: each.scale(USUAL_POWER, resampling=resampling))
        outcome = "pass" if pilot.meets else "fail"
        purpose = f"to settle it: as a {outcome}, with {USUAL_POWER:.0%} power, if the figure is the true one"
        if evidence.cases * (scale - 1) > min(max(_MOST_GROWTH * evidence.cases, _ALWAYS_IN_REACH), MOST_CASES):
            return Advice(None, "The figure is so near the bar that settling it with more cases is not within reach.")
    if scale <= 1:
        return None
    cases = math.ceil(evidence.cases * (scale - 1) - 1e-9)
    step: int = 10 ** max(len(str(cases)) - 2, 0)
    cases = math.ceil(cases / step) * step
    return Advice(cases, f"About {cases:,} more cases like these would be needed {purpose}.")
