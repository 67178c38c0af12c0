"""Numbers and names as the reader sees them. NULL is always "undefined"."""

import math
from collections.abc import Callable
from datetime import datetime

from cxrgate.plurals import counted

UNDEFINED = "undefined"

_NAMES = {
    "chexpercept": "Lesion perception (CheXpercept)",
    "classify": "Classification of findings",
    "segment": "Segmentation",
    "questions": "Questions and answers",
    "ap": "AP",
    "map": "Mean AP",
    "auroc": "AUROC",
    "mauroc": "Mean AUROC",
    "mf1": "Mean F1",
    "mece": "Mean calibration error",
    "f1": "F1",
    "ece": "Calibration error",
    "ppv": "Precision (PPV)",
    "npv": "NPV",
    "oracle_passed": "Accuracy of the part alone",
    "end_to_end": "End-to-end accuracy",
    "catastrophic": "Share of catastrophic outlines",
    "latency_p50_ms": "Median latency in ms",
    "latency_p95_ms": "95th percentile of latency in ms",
    "latency_p99_ms": "99th percentile of latency in ms",
    "iou": "IoU",
    "hd95": "HD95",
    "hd95_relative": "Relative HD95",
    "dice_present": "Dice where present",
    "iou_present": "IoU where present",
    "hd95_present": "HD95 where present",
    "hd95_relative_present": "Relative HD95 where present",
    "catastrophic_present": "Share of catastrophic outlines where present",
    "missed": "Share of missed structures",
    "false_alarm": "Share of false alarms",
    "yes_no": "Yes or no",
    "single": "One right option",
    "multiple": "Several right options",
    "exact": "Short answer",
    "revision_required": "Outline needs revision",
    "revision_free": "Outline is right",
    "lesion_free": "No lesion",
    "other_patient": "Another patient’s image",
    "blank": "Blank image",
    "reordered": "Options shuffled",
    "repeat": "Asked again",
}


def name(key: str) -> str:
    """One of cxrgate's own terms, in words. A user's labels are shown as they are."""
    return _NAMES.get(key) or key.replace("_", " ").capitalize().replace("Jpeg", "JPEG")


def requirement(description: str) -> str:
    """A rule's description begins with its metric's key."""
    metric, _, rest = description.partition(" ")
    return f"{name(metric)} {rest.replace('than baseline by', 'than the baseline by')}"


def number(value: float | None, digits: int = 3) -> str:
    return UNDEFINED if value is None else f"{value:z,.{digits}f}".replace("-", "−")


def signed(value: float | None) -> str:
    return ("+" if value is not None and round(value, 3) > 0 else "") + number(value)


def whole(value: float | None) -> str:
    return number(value, 0)


def short(value: float | None, digits: int = 6) -> str:
    """With no more digits than it needs."""
    return UNDEFINED if value is None else f"{value:z,.{digits}g}".replace("-", "−")


def tick_percent(share: float) -> str:
    return f"{short(100 * share)}%"


def score(value: float | None) -> str:
    if value is not None and 0 < value < 1 and not 0.001 <= value <= 0.999:
        return "under 0.001" if value < 0.5 else "over 0.999"
    return number(value)


def compact(count: int) -> str:
    return f"{count / 1000:.0f}k" if count >= 10_000 else f"{count:,}"


def percent(share: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if share is None:
        return UNDEFINED
    if math.isclose(share, round(share), abs_tol=1e-12):
        return f"{share:z.0%}"
    return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return UNDEFINED
    return f"{milliseconds:.3g} ms" if milliseconds < 999.5 else f"{milliseconds / 1000:,.1f} s"


def dollars(value: float | None) -> str:
    return UNDEFINED if value is None else f"${value:,.2f}" if value >= 1 or value == 0 else f"${value:.4f}"


def moment(utc: datetime | None) -> str:
    return "not yet" if utc is None else f"{utc.day} {utc:%b %Y, %H:%M} UTC"


def excerpt(text: str, length: int = 1200) -> str:
    """Keeps both ends, since a reply's answer comes last."""
    if len(text) <= length + 100:
        return text
    return f"{text[: length // 2]}\n[… {len(text) - length:,} characters left out …]\n{text[-length // 2 :]}"


_NUMBERS = (number, signed, whole, short, compact, counted, percent, tick_percent, score, duration, dollars)
FILTERS: dict[str, Callable[..., str]] = {
    each.__name__: each for each in (*_NUMBERS, name, requirement, moment, excerpt)
}
