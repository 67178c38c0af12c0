"""Numbers given for every class, or for some by name."""

import math
from collections.abc import Mapping, Sequence

from cxrgate.errors import InputError
from cxrgate_common.labels import label_key

EVERY_CLASS = ""
PerClass = Mapping[str, float]
"""Values by class. The one under EVERY_CLASS is for each class that is not named."""


def per_class(option: str, given: float | str | PerClass | Sequence[str] | None) -> dict[str, float]:
    """From a number, a dict by class, or texts of the form VALUE or CLASS=VALUE. `option` says what the numbers are."""
    if given is None:
        return {}
    if isinstance(given, Mapping):
        pairs = [(name, str(value)) for name, value in given.items()]
    else:
        texts = given if isinstance(given, list | tuple) else [given]
        pairs = [(name, text) for name, _, text in (str(each).rpartition("=") for each in texts)]
    values: dict[str, tuple[str, float]] = {}
    for name, text in pairs:
        shown = f"{name}={text}" if name else text
        try:
            value = math.nan if "=" in name and not isinstance(given, Mapping) else float(text)
        except ValueError:
            value = math.nan
        if problem := out_of_range(option, value):
            raise InputError(f"--{option} {shown} {problem}. Write VALUE or CLASS=VALUE, and repeat it for more.")
        if values.setdefault(label_key(name), (name, value))[1] != value:
            raise InputError(f"--{option} has two values for {name or 'every class'}. Keep one.")
    return dict(values.values())


def out_of_range(option: str, value: float) -> str:
    """What is wrong with a threshold, target or prevalence, to follow it in a sentence; blank if nothing is."""
    if option == "prevalence":
        return "" if 0 < value < 1 else "is not a share above 0 and below 1"
    if option in ("sensitivity", "specificity"):
        return "" if 0 < value <= 1 else "is not a share above 0 and up to 1"
    if 0 <= value <= 1:
        return ""
    return "is not a number from 0 to 1, the scale of thresholds whatever the scores' range: 50 of 100 is 0.5"
