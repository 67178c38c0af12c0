"""Lists and reads images through their sources. Whatever a source raises is translated here, once."""

import asyncio
import errno
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple, cast

from cxrgate.errors import InputError
from cxrgate.sources.base import Archive, ImageSource, ImageVersion
from cxrgate.sources.locations import is_hidden, without_secrets
from cxrgate.sources.registry import source_of
from cxrgate_common.imaging import MAX_IMAGE_BYTES

Item = TypeVar("Item")
Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

_WAITING_THREADS = 32
_QUEUED_AT_ONCE = 1024
_NOT_DICOM = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".csv", ".json", ".txt", ".xml")


class UnreadableError(InputError):
    """A source cannot give an image or list a folder. The message may be stored, so it holds no URL's secrets."""

    def __init__(self, location: str, reason: str, *, missing: bool = False, store_is_down: bool = False) -> None:
        self.reason = without_secrets(reason).rstrip(".")
        self.missing, self.store_is_down = missing, store_is_down
        super().__init__(f"{location}: {self.reason}.")


def is_outage(error: BaseException | None) -> bool:
    """Whether an error comes from a store that may be back soon, as one that refuses us or is set up wrongly is not."""
    while error is not None and not isinstance(error, UnreadableError):
        error = error.__cause__
    lasting = (errno.EACCES, errno.EINVAL, errno.EPROTO)
    return error is not None and error.store_is_down and getattr(error.__cause__, "errno", None) not in lasting


def list_folder(folder: str) -> list[str]:
    """The sorted names of the files under a folder, but for hidden ones."""
    source_of(folder)  # An unknown scheme has an error of its own.
    try:
        return _ask(folder, lambda source: sorted({name for name in source.list(folder) if not is_hidden(name)}))
    except UnreadableError as error:
        if isinstance(error.__cause__, FileNotFoundError | NotADirectoryError) and not is_folder(folder):
            problem = "is a file, not a folder" if image_exists(folder) else "does not exist"
            raise InputError(f"The image folder {folder} {problem}. Check the path.") from error
        raise InputError(f"The image folder {folder} cannot be read: {error.reason}.") from error


def is_folder(location: str) -> bool:
    try:
        return _ask(location, lambda source: source.is_folder(location))
    except UnreadableError as error:
        if error.missing:
            return False
        raise


def image_exists(location: str) -> bool:
    """False only if the source says so. An image that it merely cannot read fails its own case later.

    A store that is down raises, since each of a table's images would otherwise wait for it in turn.
    """
    source_of(location)  # An unknown scheme is the user's to correct.
    try:
        image_version(location)
    except UnreadableError as error:
        if error.store_is_down:
            raise
        return not error.missing
    return True


def image_version(location: str) -> ImageVersion:
    return _ask(location, lambda source: source.version(location))


def read_file(location: str) -> bytes:
    """The whole file, however large."""
    return _ask(location, lambda source: source.read(location))


def read_image(location: str) -> bytes:
    """The whole file. One that is too large to be an image is refused before it is fetched."""
    if (size := image_version(location).size) > MAX_IMAGE_BYTES:
        raise UnreadableError(location, f"{size:,} bytes is over the limit of {MAX_IMAGE_BYTES:,} for an image")
    return read_file(location)


def may_be_dicom(name: str) -> bool:
    """Judged by the name alone, so that a folder of PNG files costs no reading."""
    return not name.lower().endswith(_NOT_DICOM)


def read_tags(location: str, keywords: Sequence[str]) -> dict[str, str]:
    return _ask(location, lambda source: source.dicom_tags(location, keywords))


def search_archive(folder: str, keyword: str, value: str, keywords: Sequence[str]) -> dict[str, dict[str, str]]:
    return _ask(folder, lambda source: cast(Archive, source).search(folder, keyword, value, keywords))


def readable_tags(location: str, keywords: Sequence[str]) -> dict[str, str]:
    """An image's DICOM tags. A file that is not DICOM has none, nor has a damaged one, which fails its case later."""
    try:
        return read_tags(location, keywords)
    except UnreadableError as error:
        # The image may well be read later, and would then be scored without its patient or view.
        if error.store_is_down:
            raise
        return {}


def are_local(locations: Iterable[str]) -> bool:
    return all(source_of(location).local for location in locations)


def for_each(function: Callable[[Item], Result], items: Sequence[Item], *, local: bool = False) -> Iterator[Result]:
    """As `map`, but calls to a remote source wait side by side. The first error cancels those not yet begun."""
    for start in range(0, len(items), _QUEUED_AT_ONCE):
        yield from (map if local else _waiting_threads().map)(function, items[start : start + _QUEUED_AT_ONCE])


async def in_waiting_thread(function: Callable[[*Arguments], Result], *args: *Arguments) -> Result:
    """Runs a call to a source where its wait holds up neither the event loop nor the threads that decode pixels."""
    return await asyncio.get_running_loop().run_in_executor(_waiting_threads(), function, *args)


@functools.cache
def _waiting_threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_WAITING_THREADS, thread_name_prefix="sources")


def _ask(location: str, question: Callable[[ImageSource], Result]) -> Result:
    try:
        source = source_of(location)
    except InputError as error:
        raise UnreadableError(location, str(error)) from error
    try:
        return question(source)
    # A client library has errors of its own, and one bad image must not end a run.
    except Exception as error:
        is_down = isinstance(error, ConnectionError | TimeoutError)
        missing = isinstance(error, FileNotFoundError | NotADirectoryError) or (source.local and not is_down)
        reason = (isinstance(error, OSError) and error.strerror) or f"{type(error).__name__}: {error}"
        raise UnreadableError(location, reason, missing=missing, store_is_down=is_down) from error
