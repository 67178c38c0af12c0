"""Tells another split of the data, such as the training set, from cases whose predictions were withheld."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from cxrgate.runs.header_patients import patient_id
from cxrgate.tables.patients import holds_patient_ids, is_named_like_patients, is_no_id, patient_key
from cxrgate.tasks.classify.dataset import Dataset
from cxrgate_common.labels import label_key

_STUDY_OR_SPLIT = ("accession", "accessionnumber", "accessionno", "split", "partition")


def related_images(dataset: Dataset, predicted: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The images that share a patient, a study or a named split with a predicted one, by any id that the files hold.

    Ids are compared across sites, since one patient can be seen at two of them.
    """
    related = np.zeros(len(predicted), bool)
    for ids in _id_columns(dataset):
        keys = {name: patient_key(name) for name in set(ids) if not is_no_id(name)}
        taken = {keys.get(ids[row]) for row in np.flatnonzero(predicted).tolist()} - {None}
        related |= np.fromiter((keys.get(name) in taken for name in ids), bool, len(ids))
    return related


def _id_columns(dataset: Dataset) -> Iterator[Sequence[str]]:
    images = dataset.images
    yield images.patients
    if not _numbered_by_patient(images.patients, images.studies):
        yield images.studies
    for name, cells in images.attributes.items():
        if label_key(name) in _STUDY_OR_SPLIT:
            yield cells.to_pylist()
        elif is_named_like_patients(name) and "name" not in name.casefold():
            distinct = cells.unique().to_pylist()
            if _varies(distinct) and holds_patient_ids(name, distinct):
                yield cells.to_pylist()
    known = [patient for patient in images.patients if patient]
    if len(known) < len(images) or len(set(known)) == len(known):
        tagged = [patient_id([path]) for path in dataset.files.locations]
        if _varies(tagged):
            yield tagged


def _varies(ids: Sequence[str]) -> bool:
    """Whether the ids differ. One id throughout was left by an anonymiser."""
    return len(set(ids) - {""}) > 1


def _numbered_by_patient(patients: Sequence[str], studies: Sequence[str]) -> bool:
    """Some tables number each patient's studies from 1, and then most patients have the same one."""
    pairs = {(patient, study) for patient, study in zip(patients, studies, strict=True) if patient and study}
    most = max(Counter(study for _, study in pairs).values(), default=0)
    return most > max(1, len({patient for patient, _ in pairs}) // 2)
