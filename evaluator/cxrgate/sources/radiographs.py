"""Which of a study's DICOM instances are its radiographs.

An AI product's overlay shows the product's own answer, so a model that was sent one could score on that.
"""

from collections import Counter
from collections.abc import Mapping

from cxrgate.sources.headers import Tags

CHOOSING_TAGS = (
    *("SOPClassUID", "SOPInstanceUID", "StudyInstanceUID", "PatientID"),
    *("ImageType", "PhotometricInterpretation", "ViewPosition"),
)
FRONTAL_VIEWS, LATERAL_VIEWS = ("PA", "AP", "FRONTAL"), ("LL", "RL", "L", "LAT", "LATERAL")

# The storage classes of DICOM PS3.4 B.5.
_STORAGE = "1.2.840.10008.5.1.4.1.1."
_FOR_PRESENTATION = (f"{_STORAGE}1", f"{_STORAGE}1.1")
_FOR_PROCESSING = f"{_STORAGE}1.1.1"
_OTHER_KINDS = {"7": "secondary capture", "88": "report", "104": "report", "11": "presentation state"}
# Best first. Some devices mark every image as secondary, so such an image is used where there is no better.
_RANKS = ("radiograph", "derived image", "unprocessed image")


def choose_radiographs(instances: Mapping[str, Tags]) -> tuple[dict[str, Tags], Counter[str]]:
    """The radiographs by location, in the same order from any store; and how many of each other kind there are."""
    kinds = {location: _kind(tags) for location, tags in instances.items()}
    # Ranked within each study, so that two studies with one accession number are both seen.
    present = {(_study(tags), kinds[location]) for location, tags in instances.items()}
    # A better lateral image is no substitute for a study's only frontal one.
    not_lateral = {(_study(tags), kinds[at]) for at, tags in instances.items() if view_of(tags) not in LATERAL_VIEWS}
    chosen: dict[tuple[str, ...], str] = {}
    others: Counter[str] = Counter()
    for location, tags in sorted(instances.items(), key=lambda item: (item[1].get("SOPInstanceUID", ""), item[0])):
        rivals = not_lateral if view_of(tags) in FRONTAL_VIEWS else present
        if kinds[location] != next((rank for rank in _RANKS if (_study(tags), rank) in rivals), None):
            others[kinds[location]] += 1
        elif chosen.setdefault((*_study(tags), tags.get("SOPInstanceUID", location)), location) != location:
            others["duplicate"] += 1
    return {location: instances[location] for location in chosen.values()}, others


def view_of(tags: Tags) -> str:
    return tags.get("ViewPosition", "").upper()


def _study(tags: Tags) -> tuple[str, str]:
    return tags.get("StudyInstanceUID", ""), tags.get("PatientID", "")


def _kind(tags: Tags) -> str:
    storage_class = tags.get("SOPClassUID", "")
    # The modality cannot stand in for it, since an overlay may copy that from the radiograph.
    if not storage_class:
        return "unclassified object"
    if storage_class not in (*_FOR_PRESENTATION, _FOR_PROCESSING):
        return _OTHER_KINDS.get(storage_class.removeprefix(_STORAGE).partition(".")[0], "other object")
    if not tags.get("PhotometricInterpretation", "MONOCHROME").startswith("MONOCHROME"):
        return "colour picture"
    if storage_class == _FOR_PROCESSING:
        return "unprocessed image"
    return "derived image" if tags.get("ImageType", "").upper().startswith("DERIVED\\SECONDARY") else "radiograph"
