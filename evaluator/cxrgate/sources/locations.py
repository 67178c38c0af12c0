"""The location of an image or of a folder of images is plain text: a path, or a URL."""

import posixpath
import re
from pathlib import Path
from urllib.parse import unquote

from cxrgate.errors import InputError

PATH_SCHEME = "file"
"""The scheme under which the source of plain paths is registered."""

# Two letters at least, since C://images is a Windows path.
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
# A secret key may itself hold a slash.
_USER = re.compile(r"(?<=://)(?:[^/\s]*:\S*|[^/\s]*)@")
_QUERY = re.compile(r"(://[^?\s]*)\?\S*")
_HIDDEN = re.compile(r"/(?:\.|(?:__MACOSX|lost\+found)(?:/|$))")


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def scheme_of(location: str) -> str:
    return found[1].lower() if (found := _URL.match(location)) else PATH_SCHEME


def locate(text: str, folder: Path | str) -> str:
    """The location of a URL or path that a user wrote. A relative path counts from the folder."""
    if is_url(text):
        return _checked_url(text)
    if is_url(str(folder)) and not Path(text).is_absolute():
        # A store takes `..` for a name like any other.
        base, name = str(folder), posixpath.normpath(text)
        while name.partition("/")[0] == ".." and "/" in base.partition("://")[2]:
            base, name = base.rpartition("/")[0], name.partition("/")[2] or "."
        return join(base, name).removesuffix("/.")
    return str(Path(folder, text))


def join(folder: str, name: str) -> str:
    """The location of a name that the folder's source has listed."""
    return f"{folder.removesuffix('/')}/{name}"


def is_hidden(name: str) -> bool:
    """Whether a name lies among hidden files, or the copies that macOS adds to archives. These are no images."""
    return _HIDDEN.search(f"/{name}") is not None


def without_secrets(text: str) -> str:
    """The text, with the user, password and query taken out of each URL in it."""
    return _QUERY.sub(r"\1", _USER.sub("", text))


def _checked_url(url: str) -> str:
    scheme, rest = scheme_of(url), url.partition("://")[2]
    if "?" in rest or re.match(r"[^/]*(:.*)?@", rest, re.DOTALL):
        raise InputError(
            f"This {scheme}:// URL has a user, a password or a query, which would be stored with the run. "
            "Leave that out, and give the image source its credentials in the environment or a file."
        )
    if scheme != PATH_SCHEME:
        return f"{scheme}://{rest.rstrip('/') or rest}"
    if not rest.startswith("/"):
        raise InputError(f"{url} is no absolute path. Write it as in file:///data/images, or as a plain path.")
    return str(Path(unquote(rest)))
