"""Numbers and names as the reader sees them. NULL is always "undefined"."""

import math
import re
from collections.abc import Callable
from datetime import datetime

from markupsafe import Markup, escape

from cxrgate.phrasing import counted
from cxrgate.report.redaction import HIDDEN
from cxrgate.stats.methods import TITLES

UNDEFINED = "undefined"

_NAMES = {
    "latency_p50_ms": "Median latency in ms",
    "latency_p95_ms": "95th percentile of latency in ms",
    "latency_p99_ms": "99th percentile of latency in ms",
    "other_patient": "Another patient’s image",
    "blank": "Blank image",
    "reordered": "Options shuffled",
    "repeat": "Asked again",
    "audit_flags": "Flagged checks of the audit",
}
# Advice on a policy's keys and the database's views, which is for whoever runs the commands.
_FOR_THE_OPERATOR = re.compile(
    r" \((?:allow: |declined: negative)[a-z_,;: ]+\)| \(--limit\)|; --fresh asks the model anew"
    r"|; (?:the view )?`\w+` (?:in the view `\w+` )?(?:gives (?:the|its) reasons|names it)"
)


def name(key: str) -> str:
    """A key that every task shares, such as a probe or an outcome, in words."""
    return _NAMES.get(key) or key.replace("_", " ").capitalize().replace("Jpeg", "JPEG")


def heading(column: str) -> str:
    """A user's column as a heading. Unlike `name`, it keeps their capitals."""
    return column[:1].upper() + column[1:].replace("_", " ")


def method(key: str | None) -> str:
    return "a method that was not recorded" if key is None else TITLES.get(key, key)


def plain(sentence: str) -> str:
    """A sentence that was written for a terminal, without its keys and flags."""
    sentence = re.sub(r"(?<=; )[\w-]+(?= allows for that)", lambda key: method(key[0]), sentence)
    return _FOR_THE_OPERATOR.sub("", sentence).replace("The view `verdicts` has", "The database has")


def number(value: float | None, digits: int = 3) -> str:
    return UNDEFINED if value is None else f"{value:z,.{digits}f}".replace("-", "−")


def signed(value: float | None) -> str:
    return ("+" if value is not None and round(value, 3) > 0 else "") + number(value)


def whole(value: float | None) -> str:
    return number(value, 0)


def short(value: float | None, digits: int = 6) -> str:
    """A number with no trailing zeros."""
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
    """A share as a percentage, never rounded up to 100% or down to 0%."""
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
    """Shortens a long text in the middle, since a reply's answer comes last."""
    if len(text) <= length + 100:
        return text
    return f"{text[: length // 2]}\n[… {len(text) - length:,} characters left out …]\n{text[-length // 2 :]}"


def with_code(sentence: str) -> Markup:
    """Shows what a sentence has between backticks as code. All of it is still escaped."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(sentence))))


def _unless_hidden(write: Callable[..., str]) -> Callable[..., str]:
    """A number or a time that its query did not declare arrives as text, and is shown as that."""
    return lambda value, *more, **named: HIDDEN if value == HIDDEN else write(value, *more, **named)


_NUMBERS = (number, signed, whole, short, compact, counted, percent, tick_percent, score, duration, dollars)
FILTERS: dict[str, Callable[..., str]] = {
    each.__name__: _unless_hidden(each)
    for each in (*_NUMBERS, name, heading, method, plain, moment, excerpt, with_code)
}
