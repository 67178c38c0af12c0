"""The class that every image source subclasses."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple


class ImageVersion(NamedTuple):
    """What is known of an image without reading it."""

    size: int
    """In bytes, or an estimate. A run uses it to bound the memory that its images take."""
    revision: tuple[str | int, ...] = ()
    """Values that change whenever the content may have, such as an ETag. With none, a resume rereads the image."""


class ImageSource(ABC):
    """Lists and reads the images of one URL scheme. A location is a whole URL, as plain text.

    One instance is made on first use, with no arguments, and is then called from several threads. A method raises
    FileNotFoundError for what is not there, and ConnectionError or TimeoutError when the store itself is down.
    """

    local: ClassVar[bool] = False
    """Whether a call is as quick as one to a disk. Otherwise it gets a thread on which it may wait."""

    @abstractmethod
    def list(self, folder: str) -> Iterable[str]:
        """The name of every file under the folder, at any depth. Each is then read as `folder/name`."""

    @abstractmethod
    def read(self, location: str) -> bytes:
        """The whole file, exactly as it is stored."""

    @abstractmethod
    def version(self, location: str) -> ImageVersion:
        """The file's size and revision, which tell a resume whether it has changed."""

    def is_folder(self, location: str) -> bool:
        """Whether there is a folder at the location: by default, whether any file is under it."""
        return any(self.list(location))

    def dicom_tags(self, location: str, keywords: Sequence[str]) -> dict[str, str]:
        """Those of the tags that have a value. Override it where a header can be fetched without the pixels."""
        from cxrgate_common.imaging import dicom_tags

        return dicom_tags(self.read(location), keywords) or {}


class RemoteSource(ImageSource):
    """A source that keeps its settings and what it has listed, and so is started afresh for each run."""


class Archive(RemoteSource):
    """A source that is too large to list, and is searched by DICOM tag instead."""

    @abstractmethod
    def search(self, folder: str, keyword: str, value: str, keywords: Sequence[str]) -> dict[str, dict[str, str]]:
        """The DICOM instances whose tag has exactly this value: by location, those of `keywords` that they have."""


class UnsearchableError(Exception):
    """An archive cannot be asked for this one value. The message says why."""
