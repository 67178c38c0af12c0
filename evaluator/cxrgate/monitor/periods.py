"""Reads the cases' dates, and puts them in days, weeks or months."""

import contextlib
import re
from collections.abc import Collection
from datetime import date, timedelta
from typing import Literal

from cxrgate.errors import InputError
from cxrgate.phrasing import quoted

Period = Literal["day", "week", "month"]
PERIODS_A_YEAR: dict[Period, int] = {"day": 366, "week": 53, "month": 12}

# A time may follow. A study of several images has all their dates, joined by +.
_REST = r"(?:\.0|[T +].*)?"
_YEAR_FIRST = re.compile(rf"([12][0-9]{{3}})(?:[-/.]([0-9]{{1,2}})[-/.]([0-9]{{1,2}})|([0-9]{{2}})([0-9]{{2}})){_REST}")
_YEAR_LAST = re.compile(rf"([0-9]{{1,2}})([-/.])([0-9]{{1,2}})\2([12][0-9]{{3}}){_REST}")


def read_dates(texts: Collection[str]) -> dict[str, date]:
    """Whether the day or the month comes first must follow from the dates themselves."""
    year_last = {text: found for text in texts if (found := _YEAR_LAST.fullmatch(text))}
    day_first = any(int(found[1]) > 12 or found[2] == "." for found in year_last.values())
    if year_last and day_first == any(int(found[3]) > 12 for found in year_last.values()):
        raise InputError(
            f"In dates such as {quoted(min(year_last))}, the day cannot be told from the month. "
            "Write them as 2026-01-31."
        )
    dates = {}
    for text in sorted(texts):
        parts = [part for part in found.groups() if part] if (found := _YEAR_FIRST.fullmatch(text)) else []
        if found := year_last.get(text):
            parts = [found[4], found[3], found[1]] if day_first else [found[4], found[1], found[3]]
        with contextlib.suppress(ValueError):
            year, month, day = map(int, parts)
            dates[text] = date(year, month, day)
        if text not in dates:
            raise InputError(f"The date {quoted(text)} cannot be read. Write it as 2026-01-31, or leave it blank.")
    return dates


def start_of(day: date, by: Period) -> date:
    return {"day": day, "week": day - timedelta(days=day.weekday()), "month": day.replace(day=1)}[by]


def name_of(start: date, by: Period) -> str:
    return start.strftime({"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}[by])
