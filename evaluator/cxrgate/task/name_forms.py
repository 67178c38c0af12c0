"""Sites, patients and subgroups whose names differ only in Unicode form are one, in every task."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from cxrgate.task.benchmark import Case, CaseSet, CaseT
from cxrgate.task.case_columns import CaseColumns
from cxrgate_common.labels import one_spelling


def unify_names(benchmark: CaseSet[Any]) -> None:
    if isinstance(benchmark.cases, CaseColumns):
        return  # made from tables whose columns have one spelling already
    listed = (benchmark.cases, *benchmark.left_out.values())
    spelling = one_spelling({name for cases in listed for case in cases for name in _names(case)})
    if changed := {name: spelled for name, spelled in spelling.items() if name != spelled}:
        benchmark.cases = _respelled(benchmark.cases, changed)
        benchmark.left_out = {kind: _respelled(cases, changed) for kind, cases in benchmark.left_out.items()}


def _names(case: Case) -> Iterator[str]:
    names = (case.site, case.patient, case.stratum, *case.attributes, *case.attributes.values())
    return (name for name in names if isinstance(name, str))


def _respelled(cases: Sequence[CaseT], changed: dict[str, str]) -> list[CaseT]:
    def spelled(name: Any) -> Any:
        return changed.get(name, name)

    return [
        dataclasses.replace(
            case,
            site=spelled(case.site),
            patient=spelled(case.patient),
            stratum=spelled(case.stratum),
            attributes={spelled(name): spelled(value) for name, value in case.attributes.items()},
        )
        for case in cases
    ]
