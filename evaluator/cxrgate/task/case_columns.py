"""Cases that are kept as columns, and made one at a time. As objects, 145,000 of them take over 100 MB."""

import dataclasses
import itertools
import os
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, overload

from cxrgate.task.benchmark import CaseT

Column = Callable[[int], Any]
"""A function from a row's number to one field of that case."""


def packed(texts: Sequence[str]) -> Callable[[int], str]:
    """The texts as one string, less the folder or other start that they all share."""
    start = os.path.commonprefix(list(texts))  # noqa: RUF071
    whole = "".join(text[len(start) :] for text in texts)
    ends = array("q", itertools.accumulate((len(text) - len(start) for text in texts), initial=0))
    return lambda row: start + whole[ends[row] : ends[row + 1]]


class CaseColumns(Sequence[CaseT]):
    def __init__(self, kind: type[CaseT], columns: Mapping[str, Column], rows: Sequence[int]) -> None:
        self._kind, self._columns, self._rows = kind, columns, rows

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, place: int) -> CaseT: ...

    @overload
    def __getitem__(self, place: slice) -> Sequence[CaseT]: ...

    def __getitem__(self, place: int | slice) -> CaseT | Sequence[CaseT]:
        if isinstance(place, slice):
            return CaseColumns(self._kind, self._columns, self._rows[place])
        return self._case(self._rows[place])

    def __iter__(self) -> Iterator[CaseT]:
        return map(self._case, self._rows)

    def take(self, places: Iterable[int]) -> "CaseColumns[CaseT]":
        return CaseColumns(self._kind, self._columns, array("q", map(self._rows.__getitem__, places)))

    def field(self, name: str) -> Iterator[Any]:
        if name in self._columns:
            return map(self._columns[name], self._rows)
        return itertools.repeat(self._kind.__dataclass_fields__[name].default, len(self))

    def changing(self, name: str, change: Callable[[Any], Any]) -> "CaseColumns[CaseT]":
        column = self._columns[name]
        return CaseColumns(self._kind, {**self._columns, name: lambda row: change(column(row))}, self._rows)

    def replacing(self, name: str, values: Sequence[Any]) -> "CaseColumns[CaseT]":
        by_row = dict(zip(self._rows, values, strict=True))
        return CaseColumns(self._kind, {**self._columns, name: by_row.__getitem__}, self._rows)

    def _case(self, row: int) -> CaseT:
        return self._kind(**{name: column(row) for name, column in self._columns.items()})


def take(cases: Sequence[CaseT], places: Iterable[int]) -> Sequence[CaseT]:
    """Some of the cases, which stay columns if they were."""
    return cases.take(places) if isinstance(cases, CaseColumns) else [cases[place] for place in places]


def field(cases: Sequence[CaseT], name: str) -> Iterator[Any]:
    """One field of every case, for which no case need be made."""
    return cases.field(name) if isinstance(cases, CaseColumns) else map(attrgetter(name), cases)


def replacing(cases: Sequence[CaseT], name: str, values: Sequence[Any]) -> Sequence[CaseT]:
    """The cases, each with its own new value of one field."""
    if isinstance(cases, CaseColumns):
        return cases.replacing(name, values)
    return [dataclasses.replace(case, **{name: value}) for case, value in zip(cases, values, strict=True)]


def changing(cases: Sequence[CaseT], name: str, change: Callable[[Any], Any]) -> Sequence[CaseT]:
    """The cases with `change` applied to one field."""
    if isinstance(cases, CaseColumns):
        return cases.changing(name, change)
    return [dataclasses.replace(case, **{name: change(getattr(case, name))}) for case in cases]
