"""Rules on the metrics that are computed on demand: what each must state, and the rows that it is about."""

from collections.abc import Mapping, Sequence
from typing import Any

from cxrgate.store import Row

_NEEDS = {
    "sensitivity_at_specificity": ("specificity", 0.9),
    "partial_auroc": ("specificity", 0.9),
    "specificity_at_sensitivity": ("sensitivity", 0.95),
    "normals_cleared": ("miss_rate", 0.01),
    "net_benefit": ("risk", 0.1),
}
_CALIBRATION = ("calibration_slope", "calibration_intercept")
METRICS = (*_NEEDS, *_CALIBRATION)


def check_parameters(metric: str, fields: Mapping[str, Any]) -> None:
    """Raises ValueError with the end of a sentence about the rule."""
    needed, example = _NEEDS.get(metric, (None, None))
    for name in dict.fromkeys(name for name, _ in _NEEDS.values()):
        if name != needed and fields[name] is not None:
            takers = " and ".join(each for each, (its, _) in _NEEDS.items() if its == name)
            raise ValueError(f"gives `{name}`, which is only for {takers}")
    if needed and fields[needed] is None:
        raise ValueError(f"must state the {needed.replace('_', ' ')} of its {metric}, as in `{needed}: {example}`")


def stated_part(metric: str, fields: Mapping[str, Any]) -> Row:
    """The parameters as a part of the metric, so that they are named and stored with its result."""
    names = [name for name in (*_NEEDS.get(metric, ())[:1], "prevalence") if fields[name] is not None]
    return {"part_by": "/".join(names) or None, "part": "/".join(repr(fields[name]) for name in names) or None}


def figures_of(metric: str, figures: Sequence[Row]) -> list[Row]:
    """Rows like those of `metrics`, with no values yet. Such a metric exists wherever ECE does, as both need scores."""
    like = ("ece", "mece") if metric == "normals_cleared" else ("ece",)
    own = {"metric": metric, "better": "lower" if metric in _CALIBRATION else "higher"}
    blank = dict.fromkeys(("value", "low", "high", "method", "driven_by"))
    return [row | own | blank for row in figures if row["metric"] in like and row["part_by"] is None]
