"""A cohort's rows as the runner's cases."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cxrgate.benchmarks.base import Case
from cxrgate.benchmarks.classify.cohort import Cohort


@dataclass(frozen=True, slots=True, kw_only=True)
class ClassifyCase(Case):
    labels: bytes


class _Attributes(Mapping[str, str]):
    """One row of shared columns, without its blanks. A dict for each case would be most of a large run's memory."""

    __slots__ = ("_columns", "_row")

    def __init__(self, columns: Mapping[str, Sequence[str]], row: int) -> None:
        self._columns, self._row = columns, row

    def __getitem__(self, name: str) -> str:
        if value := self._columns[name][self._row]:
            return value
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter([name for name, cells in self._columns.items() if cells[self._row]])

    def __len__(self) -> int:
        return sum(1 for _ in self)


def make_cases(cohort: Cohort, classes: Sequence[str], images: Sequence[tuple[str, ...]] | None) -> list[ClassifyCase]:
    columns = {"study": cohort.studies} if any(cohort.studies) and cohort.studies != cohort.ids else {}
    for name, cells in cohort.attributes.items():
        # Equal cells then share one string.
        encoded = cells.combine_chunks().dictionary_encode()
        columns[name] = np.array(encoded.dictionary.to_pylist(), object)[encoded.indices.to_numpy()].tolist()
    labels = cohort.labels_of(classes)
    patients = _unique_patients(cohort)
    return [
        ClassifyCase(
            id=name,
            patient=patients[row] or None,
            site=cohort.sites[row] or None,
            attributes=_Attributes(columns, row),
            images=images[row] if images else (),
            labels=labels[row].tobytes(),
            calls=len(images[row]) if images else 1,
            stratum=cohort.sites[row],
        )
        for row, name in enumerate(cohort.ids)
    ]


def _unique_patients(cohort: Cohort) -> list[str]:
    """Only an id that several sites use gains its site, so that other runs can still be seen to share a patient."""
    pairs = list(zip(cohort.sites, cohort.patients, strict=True))
    sites_of = Counter(patient for _, patient in set(pairs))
    return [f"{site}/{patient}" if patient and sites_of[patient] > 1 else patient for site, patient in pairs]
