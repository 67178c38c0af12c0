"""Finds DICOM instances by the value of a tag: in a PACS by asking for each value, and elsewhere by reading headers."""

import logging
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from cxrgate.errors import InputError
from cxrgate.phrasing import counted
from cxrgate.sources.base import Archive, UnsearchableError
from cxrgate.sources.locations import join
from cxrgate.sources.reading import UnreadableError, for_each, list_folder, may_be_dicom, read_tags, search_archive
from cxrgate.sources.registry import source_of

log = logging.getLogger(__name__)

Tags = dict[str, str]
Item = TypeVar("Item")

_PROGRESS_EVERY_SECONDS = 10


@dataclass
class Search:
    instances: dict[str, dict[str, Tags]] = field(default_factory=lambda: defaultdict(dict))
    """For each value, the tags of the instances that have it, by location."""
    problems: dict[str, str] = field(default_factory=dict)
    """Why a value could not be looked for."""
    unreadable: int = 0
    """Files whose header cannot be read, and which may therefore have any value."""


def is_archive(folder: str) -> bool:
    return isinstance(source_of(folder), Archive)


def find_instances(
    folder: str, keyword: str, values: Iterable[str], keywords: Sequence[str] = (), *, optional: Collection[str] = ()
) -> Search:
    """An archive's failure is never taken for absence: it raises, unless the value is among the `optional` ones."""
    wanted = list(dict.fromkeys(values))
    if is_archive(folder):
        return _ask_for_each(folder, keyword, wanted, keywords, optional)
    return _read_every_header(folder, keyword, set(wanted), keywords)


def _ask_for_each(
    folder: str, keyword: str, values: Sequence[str], keywords: Sequence[str], optional: Collection[str]
) -> Search:
    search = Search()

    def ask(value: str) -> dict[str, Tags]:
        try:
            return search_archive(folder, keyword, value, keywords)
        except UnreadableError as error:
            if isinstance(error.__cause__, UnsearchableError):
                search.problems[value] = str(error.__cause__)
            elif value in optional:
                search.problems[value] = error.reason
            else:
                raise InputError(f"{folder} cannot be searched for the {keyword} {value}: {error.reason}.") from error
            return {}

    log.info("Asking %s for %s.", folder, counted(len(values), keyword))
    search.instances |= zip(values, _with_progress(for_each(ask, values), len(values), keyword), strict=True)
    return search


def _read_every_header(folder: str, keyword: str, values: Collection[str], keywords: Sequence[str]) -> Search:
    def read(location: str) -> Tags | UnreadableError:
        try:
            return read_tags(location, [keyword, "StudyInstanceUID", *keywords])
        except UnreadableError as error:
            if error.store_is_down:
                raise
            return error

    search = Search()
    blank: dict[str, dict[str, Tags]] = defaultdict(dict)
    locations = [join(folder, name) for name in list_folder(folder) if may_be_dicom(name)]
    headers = for_each(read, locations, local=source_of(folder).local)
    for location, tags in zip(locations, _with_progress(headers, len(locations), "header"), strict=True):
        if isinstance(tags, UnreadableError):
            search.unreadable += 1
            if search.unreadable <= 3:
                log.warning("%s", tags)
        elif tags.get(keyword) in values:
            search.instances[tags[keyword]][location] = tags
        elif keyword == "AccessionNumber" and keyword not in tags and "StudyInstanceUID" in tags:
            blank[tags["StudyInstanceUID"]][location] = tags
    # As in a PACS, an image that lacks the number still belongs to its study.
    for instances in search.instances.values():
        for study in {tags.get("StudyInstanceUID", "") for tags in instances.values()}:
            instances |= blank[study]
    return search


def _with_progress(results: Iterable[Item], total: int, noun: str) -> Iterator[Item]:
    """At a PACS's pace a year's studies take an hour, which must not look like a hang."""
    said_at = time.monotonic()
    for done, result in enumerate(results, 1):
        if time.monotonic() - said_at >= _PROGRESS_EVERY_SECONDS:
            log.info("Looked up %s of %s.", f"{done:,}", counted(total, noun))
            said_at = time.monotonic()
        yield result
