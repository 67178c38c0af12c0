"""Which column holds the patient ids, and which other columns look as if they do."""

import re
from collections.abc import Collection

from cxrgate_common.labels import form_key, label_key

USUAL_NAMES = ("patient", "PatientID", "subject_id")
# In order of preference: an id that spans hospitals comes before one hospital's own.
HOSPITAL_NAMES = (
    *("EMPI", "EMPI id", "MPI", "enterprise id", "NHS number", "NHS no", "NHS no.", "CHI number"),
    *("MRN", "MRN id", "MRN number", "patient MRN", "medical record number", "medical record no", "medical record no."),
    *("medical record #", "med rec no", "hospital number", "hospital no", "hospital no.", "UHID", "UR number"),
    *("patient number", "patient no", "patient no.", "patient num", "patient nr", "patient #", "patient identifier"),
    *("patient key", "patient uid", "PatID", "pat no", "pt id", "PID", "person id", "participant id", "participant"),
    *("subject number", "subject no", "subj id", "subject"),
)

_KNOWN = {label_key(name) for name in (*USUAL_NAMES, *HOSPITAL_NAMES)}
_PERSON = r"((?<!in)(?<!out)patient(en)?|subject|participant|\b(person|subj|pat|pt))"
_NUMBER = r"(id|identifier|no|nr|num|number|nummer|code|key|uu?id|hash|ref|index|idx|pseudonym|name)"
_MASKED = r"(anon|anonymi[sz]ed|anonymous|deid|deidentified|hashed|pseudo|pseudonymi[sz]ed|research)"
_LIKE_AN_ID = re.compile(
    rf"{_PERSON} ?{_NUMBER}s?\b|\b({_NUMBER}|{_MASKED}) ?{_PERSON}$|\b{_MASKED} ?p?id\b|\bpseudonym\b"
    rf"|\bmrn(?!a)|mrn\b|\b(empi|pid)\b|\b(nhs|hospital|chart|record) ?(no|num|number)\b|medical ?record"
)
_NO_ID = ("", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "-")
_PLACEHOLDERS = ("anon", "anonymous", "anonymized", "anonymised", "removed")
_MOST_CATEGORIES = 20


def words_of(column: str) -> str:
    """`other patient ids` for `OtherPatientIds` or `other_patient_ids`."""
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column))).casefold()


def is_known_name(column: str) -> bool:
    return label_key(column) in _KNOWN


def is_named_like_patients(column: str) -> bool:
    """Also true of `anon_patient_id` or `OtherPatientIDs`, which are too loose to be taken without being named."""
    words = words_of(column)
    return is_known_name(column) or ("issuer" not in words and bool(_LIKE_AN_ID.search(words)))


def holds_patient_ids(column: str, distinct: Collection[str]) -> bool:
    """Whether a column's name and its values both look like patient ids: a `subject` may also be a topic."""
    if not is_named_like_patients(column):
        return False
    ids = [value for value in distinct if not is_no_id(value)]
    if 2 * sum(any(map(str.isdigit, value)) for value in ids) > len(ids):
        return True
    if label_key(column) == "subject":
        return False
    return bool(ids) and (is_known_name(column) or len(ids) > _MOST_CATEGORIES)


def is_no_id(text: str) -> bool:
    return text.casefold() in _NO_ID


def header_patient(patient_id: str) -> str:
    """A DICOM PatientID, or a blank for a word that an anonymiser left in its place."""
    return "" if is_no_id(patient_id) or patient_id.casefold() in _PLACEHOLDERS else patient_id


def patient_key(patient: str) -> str:
    """A patient id for comparing: without its case, its Unicode form, or the leading zeros that a spreadsheet drops."""
    patient = form_key(patient)
    return patient.lstrip("0") or "0" if patient.isdigit() else patient.casefold()
