"""A DICOM Structured Report's content, and the images and study that it is about."""

import io
from collections.abc import Iterator
from typing import Any

import highdicom.sr as sr
import pydicom
from pydicom.dataelem import RawDataElement

from cxrgate.tasks.classify.results.codes import Code
from cxrgate.tasks.classify.results.content import Item

_REPORTS = "1.2.840.10008.5.1.4.1.1.88."
# Key object selections and dose reports, which an archive keeps beside a product's results.
_NOT_RESULTS = ("59", "67", "68", "73", "76")
_UNDEFINED_LENGTH = 0xFFFFFFFF


def read_dicom(content: bytes | dict[str, Any]) -> pydicom.Dataset:
    """Raises if the file is cut short, where pydicom alone would give the findings before the cut."""
    if isinstance(content, dict):
        return pydicom.Dataset.from_json(content)
    dataset = pydicom.dcmread(io.BytesIO(content), stop_before_pixels=True, force=True)
    for element in dataset.elements():
        if isinstance(element, RawDataElement) and len(element.value or b"") < element.length < _UNDEFINED_LENGTH:
            raise EOFError("it is cut short")
    if "SOPClassUID" not in dataset:
        raise ValueError("it has no SOPClassUID")
    return dataset


def is_report(dataset: pydicom.Dataset) -> bool:
    kind = str(dataset.get("SOPClassUID", ""))
    return kind.startswith(_REPORTS) and kind.removeprefix(_REPORTS) not in _NOT_RESULTS


def read_report(dataset: pydicom.Dataset) -> tuple[dict[str, list[str]], list[Item]]:
    """Its ids by kind, and its content."""
    if not dataset.get("ContentSequence"):
        raise ValueError("it has no content")
    study = str(dataset.get("StudyInstanceUID", ""))
    # Other evidence may be a prior study, and is the subject only where nothing else is named.
    evidence = dataset.get("CurrentRequestedProcedureEvidenceSequence") or [
        each for each in dataset.get("PertinentOtherEvidenceSequence", []) if each.get("StudyInstanceUID") == study
    ]
    images = [uid for each in evidence for uid in _referenced(each)]
    keys = {
        "image": images or [uid for each in dataset.ContentSequence for uid in _referenced(each)],
        "study": [study, *(str(each.get("StudyInstanceUID", "")) for each in evidence)],
        "accession": [str(dataset.get("AccessionNumber") or "")],
    }
    return keys, list(_items(dataset.ContentSequence))


def _referenced(dataset: pydicom.Dataset) -> list[str]:
    return [str(each.value) for each in dataset.iterall() if each.keyword == "ReferencedSOPInstanceUID"]


def _items(sequence: Any) -> Iterator[Item]:
    """Coordinates, references, names and dates say nothing of a finding's presence, and are passed over."""
    for dataset in sequence:
        kind = dataset.get("ValueType")
        if kind not in ("CONTAINER", "CODE", "NUM", "TEXT"):
            continue
        children = list(_items(dataset.get("ContentSequence", [])))
        if kind == "CONTAINER" and not dataset.get("ConceptNameCodeSequence"):
            yield Item(Code("findings"), children=children)
            continue
        name = _code(sr.CodedConcept.from_dataset(dataset.ConceptNameCodeSequence[0], copy=False))
        if kind == "CONTAINER" or (kind == "NUM" and not dataset.get("MeasuredValueSequence")):
            yield Item(name, children=children)
            continue
        # highdicom would read the children too, and it refuses those that are only a reference to another item.
        dataset.pop("ContentSequence", None)
        if kind == "CODE":
            yield Item(name, _code(sr.CodeContentItem.from_dataset(dataset, copy=False).value), children=children)
        elif kind == "TEXT":
            text = sr.TextContentItem.from_dataset(dataset, copy=False).value
            yield Item(name, Code(text) if text else None, is_prose=True, children=children)
        else:
            item = sr.NumContentItem.from_dataset(dataset, copy=False)
            yield Item(name, Code(f"{item.value:g}"), float(item.value), _unit(item.unit.value), children=children)


def _code(concept: sr.CodedConcept) -> Code:
    return Code(str(concept.value), str(concept.scheme_designator), str(concept.meaning))


def _unit(ucum: str) -> str:
    """In UCUM, 1 is no unit, and so is a remark in braces."""
    unit = ucum.partition("{")[0]
    return "" if unit == "1" else unit
