"""Instances in a PACS: dicomweb+https://HOST/ROOT/studies/UID/series/UID/instances/UID (DICOM PS3.18)."""

import errno
import hashlib
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from cxrgate.files import to_json
from cxrgate.sources.base import Archive, ImageVersion, UnsearchableError

if TYPE_CHECKING:
    from dicomweb_client import DICOMwebClient

    from cxrgate.sources.dicomweb.connection import PacsConnection

_Json = dict[str, Any]

_UID = r"[0-9A-Za-z][0-9A-Za-z._-]*"
_LOCATION = re.compile(rf"(.+?)(?:/studies/({_UID})(?:/series/({_UID})(?:/instances/({_UID}))?)?)?")
_UID_TAGS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
# A query has no way to escape a wildcard, or what separates the values of a list.
_SPECIAL = re.compile(r"[*?\\,]")
_NEEDS_ENCODING = re.compile(r"[^A-Za-z0-9._~-]")
_PAGE = 100
_MOST_MATCHES = 100
_SIZE_IF_UNKNOWN = 16 << 20


class _Known(NamedTuple):
    version: ImageVersion
    tags: dict[str, str]
    """Blank for a tag that was looked for and has no value."""


class _Pacs(NamedTuple):
    connection: "PacsConnection"
    client: "DICOMwebClient"


class DicomWebSource(Archive):
    def __init__(self) -> None:
        self._connected: dict[str, _Pacs] = {}
        self._connecting = threading.Lock()
        self._known: dict[str, _Known] = {}

    def list(self, folder: str) -> Iterable[str]:
        root, uids = _split(folder)
        if not uids:
            raise OSError(
                errno.EPERM,
                "a whole PACS is never listed. Name its studies by --key, or give the URL of one study",
            )
        under = (location for location in self._study(root, uids[0], ()) if location.startswith(f"{folder}/"))
        return [location.removeprefix(f"{folder}/") for location in under]

    def is_folder(self, location: str) -> bool:
        return "/studies/" in location and super().is_folder(location)

    def read(self, location: str) -> bytes:
        root, _ = _instance(location)
        return self._pacs(root).connection.instance(_http(location))

    def version(self, location: str) -> ImageVersion:
        return self._header(location, ()).version

    def dicom_tags(self, location: str, keywords: Sequence[str]) -> dict[str, str]:
        tags = self._header(location, keywords).tags
        return {keyword: tags[keyword] for keyword in keywords if tags[keyword]}

    def search(self, folder: str, keyword: str, value: str, keywords: Sequence[str]) -> dict[str, dict[str, str]]:
        root, uids = _split(folder)
        client = self._pacs(root).client
        if keyword in _UID_TAGS and not re.fullmatch(_UID, value):
            raise UnsearchableError(f"this is no {keyword}")
        # Even a study whose UID is known is searched for, since a 404 could also mean a wrong URL.
        search = client.search_for_instances if keyword == "SOPInstanceUID" else client.search_for_studies
        studies = {_text(match, "StudyInstanceUID"): match for match in _matches(search, keyword, value)}
        found = {}
        for study in sorted(studies.keys() & uids[:1] if uids else studies):
            instances = self._study(root, study, [*keywords, keyword])
            # Or of two studies with one number, the one that is not archived away would be taken for the only one.
            if not instances and _text(studies[study], "NumberOfStudyRelatedInstances") not in ("", "0"):
                raise UnsearchableError("the PACS counts instances in a study of this row, but gives none of them")
            # A study may hold another order's images too, unless the PACS has corrected the number in its index alone.
            corrected = keyword == "AccessionNumber" and all(tags[keyword] != value for tags in instances.values())
            for location, tags in instances.items():
                if f"{location}/".startswith(f"{folder}/") and (corrected or tags[keyword] in (value, "")):
                    found[location] = {name: text for name, text in tags.items() if text}
        if studies and not found and not uids:
            raise UnsearchableError("the PACS knows the study, but gives no instance of it")
        return found

    def _study(self, root: str, study: str, keywords: Sequence[str]) -> dict[str, dict[str, str]]:
        """Whole headers, in one reply. A search for instances is paged, and may leave out any tag."""
        try:
            headers = self._pacs(root).client.retrieve_study_metadata(study)
        except FileNotFoundError:
            return {}  # an order that has no instances yet
        found = {}
        for header in headers:
            series, instance = (_text(header, keyword) for keyword in _UID_TAGS[1:])
            location = f"{root}/studies/{study}/series/{series}/instances/{instance}"
            found[location] = self._remember(location, header, keywords).tags
        return found

    def _header(self, location: str, keywords: Sequence[str]) -> _Known:
        known = self._known.get(location)
        if known and all(keyword in known.tags for keyword in keywords):
            return known
        root, (study, series, instance) = _instance(location)
        try:
            header = self._pacs(root).client.retrieve_instance_metadata(study, series, instance)
        except IndexError:
            raise FileNotFoundError(errno.ENOENT, "The PACS has no such instance") from None
        return self._remember(location, header, keywords)

    def _remember(self, location: str, header: _Json, keywords: Sequence[str]) -> _Known:
        """A PACS tells no size, so this is that of the pixels. The standard gives changed pixels a new UID."""
        rows, columns, bits, samples, frames = (
            int(text) if (text := _text(header, keyword)).isdecimal() else 0
            for keyword in ("Rows", "Columns", "BitsAllocated", "SamplesPerPixel", "NumberOfFrames")
        )
        size = rows * columns * bits * (samples or 1) * (frames or 1) // 8 or _SIZE_IF_UNKNOWN
        values = {tag: element.get("Value") for tag, element in header.items()}
        version = ImageVersion(size, (hashlib.sha256(to_json(values)).hexdigest()[:16],))
        # Every run asks for the patient sooner or later.
        tags = {keyword: _text(header, keyword) for keyword in (*keywords, "PatientID")}
        self._known[location] = known = _Known(version, tags)
        return known

    def _pacs(self, root: str) -> _Pacs:
        with self._connecting:
            if root not in self._connected:
                from dicomweb_client import DICOMwebClient

                from cxrgate.sources.dicomweb.connection import PacsConnection

                connection = PacsConnection(_http(root))
                client = DICOMwebClient(_http(root), session=connection, permissive_uid=True)
                # The connection retries, within its limits.
                client.set_http_retry_params(retry=False)
                self._connected[root] = _Pacs(connection, client)
            return self._connected[root]


def _matches(search: Callable[..., Sequence[_Json]], keyword: str, value: str) -> Sequence[_Json]:
    """Those that have exactly this value.

    A character that cannot be asked for becomes "any one character", the narrowest query that still finds it. Some
    servers, such as Orthanc 1.10, do not decode a query, so failing that the same is tried for a space or a slash.
    """
    queries = dict.fromkeys(characters.sub("?", value) for characters in (_SPECIAL, _NEEDS_ENCODING))
    narrow = [asked for asked in queries if 2 * asked.count("?") < len(asked)]
    if not narrow:
        raise UnsearchableError("a PACS would take this for a wildcard, and give other patients' studies")
    for asked in narrow:
        if exact := [match for match in _all_pages(search, keyword, asked) if _text(match, keyword) == value]:
            return exact
    return []


def _all_pages(search: Callable[..., Sequence[_Json]], keyword: str, asked: str) -> Iterable[_Json]:
    """A server may cap its pages below the limit, or ignore the offset, so the last is the one with nothing new."""
    fits = re.compile(".".join(map(re.escape, asked.split("?"))), re.IGNORECASE)
    seen: dict[tuple[str, ...], _Json] = {}
    offset = 0
    while True:
        try:
            page = search(search_filters={keyword: asked}, limit=_PAGE, offset=offset or None)
        except FileNotFoundError as error:
            problem = f"{error.strerror} to a search; the URL must end where /studies would follow, such as /dicom-web"
            raise ConnectionError(errno.EPROTO, problem) from error
        if not all(fits.search(_text(match, keyword)) for match in page):
            raise ConnectionError(errno.EPROTO, f"The PACS ignores a search by {keyword}, so use another key")
        before, offset = len(seen), offset + len(page)
        seen |= {tuple(_text(match, tag) for tag in _UID_TAGS): match for match in page}
        if len(seen) > _MOST_MATCHES:
            raise UnsearchableError(f"over {_MOST_MATCHES} studies in the PACS match this {keyword}")
        if len(seen) == before or keyword == "StudyInstanceUID":
            return seen.values()


def _text(header: _Json, keyword: str) -> str:
    """A tag of DICOM's JSON form (PS3.18 F.2), written as that of a file is."""
    from pydicom.datadict import tag_for_keyword

    values = header.get(f"{tag_for_keyword(keyword) or 0:08X}", {}).get("Value") or ()
    texts = (value.get("Alphabetic") if isinstance(value, dict) else value for value in values)
    return "\\".join("" if text is None else str(text).strip(" \0") for text in texts)


def _split(location: str) -> tuple[str, list[str]]:
    """The PACS's own URL, and the UIDs that follow it."""
    match = _LOCATION.fullmatch(location)
    if match is None:
        raise FileNotFoundError(errno.ENOENT, "This is no DICOMweb URL")
    root, *uids = match.groups()
    return root, [uid for uid in uids if uid]


def _instance(location: str) -> tuple[str, list[str]]:
    root, uids = _split(location)
    if len(uids) < len(_UID_TAGS):
        raise FileNotFoundError(errno.ENOENT, "An image's URL ends in /studies/UID/series/UID/instances/UID")
    return root, uids


def _http(location: str) -> str:
    return location.removeprefix("dicomweb+")
