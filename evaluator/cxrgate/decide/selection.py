"""Finds the rows of `metrics` that a rule is about. It knows no metric by name, so any benchmark's can be gated."""

from collections import defaultdict
from collections.abc import Sequence

from cxrgate.decide.names import resolve
from cxrgate.decide.policy import Rule
from cxrgate.errors import InputError
from cxrgate.store import Row

_ANY_SUBGROUP = "subgroup"


def dimensions(figure: Row) -> dict[str, str]:
    """What tells a metric from the others of its metric, such as {"class": "Mass", "site": "north"}."""
    found = {} if figure["class"] is None else {"class": figure["class"]}
    if figure["subgroup_by"] is not None:
        is_gap = figure["subgroup"] is None
        found |= {"between": figure["subgroup_by"]} if is_gap else {figure["subgroup_by"]: figure["subgroup"]}
    if figure["part_by"] is not None:
        names = figure["part_by"].split("/")
        found |= zip(names, figure["part"].split("/", len(names) - 1), strict=True)
    return found


def select(rule: Rule, figures: Sequence[Row]) -> list[Row]:
    """One metric or more. A name that the run does not have is an error, never an empty selection."""
    metric = resolve(rule.metric, {figure["metric"] for figure in figures}, "metric")
    candidates = [figure for figure in figures if figure["metric"] == metric]
    known: dict[str, set[str]] = defaultdict(set)
    for figure in candidates:
        for name, value in _traits(figure).items():
            known[name].add(value)
    given = rule.selectors | ({} if rule.class_name is None else {"class": rule.class_name})
    if "between" in known and _ANY_SUBGROUP not in rule.every:
        given.setdefault("between", "site")
    fixed = {}
    for word, value in given.items():
        if (word, value) == ("band", "all"):
            continue
        name = resolve(word, known, f"breakdown of {metric} by")
        if value == "all" and value not in known[name]:
            raise InputError(
                f"`{word}: all` is ambiguous. Write `every: {word}` for each, or leave it out to pool them."
            )
        fixed[name] = resolve(value, known[name], "grouping" if name == "between" else name)
    every = {resolve(word, [*known, _ANY_SUBGROUP], f"breakdown of {metric} by") for word in rule.every}
    chosen = [figure for figure in candidates if _matches(figure, fixed, every)]
    if not chosen:
        raise InputError(_nothing_matches(metric, candidates, {*fixed, *every}))
    return sorted(chosen, key=lambda figure: sorted(dimensions(figure).items()))


def _traits(figure: Row) -> dict[str, str]:
    """The dimensions, and what may narrow a rule without having to: a class's band, or whether it is seen."""
    optional = {name: figure[name] for name in ("band", "seen", "probe") if isinstance(figure.get(name), str)}
    return optional | dimensions(figure)


def _matches(figure: Row, fixed: dict[str, str], every: set[str]) -> bool:
    traits, free = _traits(figure), set(every)
    if _ANY_SUBGROUP in free:
        if figure["subgroup_by"] is None:
            return False
        free = free - {_ANY_SUBGROUP} | {"between" if figure["subgroup"] is None else figure["subgroup_by"]}
    return fixed.items() <= traits.items() and free <= traits.keys() and dimensions(figure).keys() <= {*fixed, *free}


def _nothing_matches(metric: str, candidates: Sequence[Row], named: set[str]) -> str:
    shapes = sorted({tuple(dimensions(figure)) for figure in candidates}, key=lambda shape: (len(shape), shape))
    if needed := sorted(set.intersection(*map(set, shapes)) - named):
        return f"{metric} is a figure of one {needed[0]}. Name it with `{needed[0]}:`, or add `every: {needed[0]}`."
    listed = "; ".join(" and ".join(shape) or "the whole run" for shape in shapes)
    return f"no {metric} figure fits all that it names. The run has {metric} for: {listed}."
