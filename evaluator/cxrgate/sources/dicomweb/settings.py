"""A PACS's credentials and limits, from the environment. docs/image-sources.md lists the variables."""

import base64
import errno
import math
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from cxrgate.errors import InputError
from cxrgate.files import read_text

_PREFIX = "CXRGATE_PACS"
_URL_VARIABLE = re.compile(rf"({_PREFIX}(?:_\w+)?)_URL")
_CREDENTIALS = ("TOKEN", "TOKEN_FILE", "USER", "PASSWORD", "PASSWORD_FILE", "CERT_FILE", "KEY_FILE")


class PacsSettings:
    """Credentials belong to the one PACS whose URL stands beside them, whatever other hosts a table names."""

    def __init__(self, url: str) -> None:
        owners = {match[1]: value for name, value in os.environ.items() if (match := _URL_VARIABLE.fullmatch(name))}
        self._prefix = next((prefix for prefix in sorted(owners) if _parts(owners[prefix]) == _parts(url)), None)
        if not (self._prefix or owners.get(_PREFIX)) and any(os.environ.get(f"{_PREFIX}_{n}") for n in _CREDENTIALS):
            raise _misconfigured(f"Set {_PREFIX}_URL to the URL of the PACS that the other {_PREFIX} variables are for")
        self.concurrency = math.ceil(self._number("CONCURRENCY", 4))
        self.requests_per_second = self._number("REQUESTS_PER_SECOND", 20)
        self.timeout_seconds = self._number("TIMEOUT_SECONDS", 60)
        self.ca_file = _existing(*self._own_or_common("CA_FILE"))
        certificate, key = (_existing(f"{self._prefix}_{name}", self._own(name)) for name in ("CERT_FILE", "KEY_FILE"))
        self.certificate = (certificate, key or certificate) if certificate else None

    def authorization(self) -> str | None:
        """A file is read each time, so that a token can be renewed during a run."""
        if token := self._secret("TOKEN"):
            if not re.fullmatch(r"[!-~]+", token):
                raise _misconfigured(f"The token of {self._prefix} must be one word of ASCII, without 'Bearer'")
            return f"Bearer {token}"
        if user := self._own("USER"):
            return "Basic " + base64.b64encode(f"{user}:{self._secret('PASSWORD')}".encode()).decode()
        return None

    def how_to_get_access(self) -> str:
        if self._prefix:
            return f"check {self._prefix}_TOKEN, or {self._prefix}_USER and {self._prefix}_PASSWORD"
        return (
            f"it was sent no credentials, so set {_PREFIX}_URL to its URL, "
            f"and {_PREFIX}_TOKEN, or {_PREFIX}_USER and {_PREFIX}_PASSWORD"
        )

    def _own(self, name: str) -> str:
        return os.environ.get(f"{self._prefix}_{name}", "") if self._prefix else ""

    def _own_or_common(self, name: str) -> tuple[str, str]:
        variable = f"{self._prefix if self._own(name) else _PREFIX}_{name}"
        return variable, os.environ.get(variable, "")

    def _secret(self, name: str) -> str:
        if not (file := self._own(f"{name}_FILE")):
            return self._own(name).strip("\r\n")
        try:
            return read_text(Path(file)).strip("\r\n")
        except InputError:
            # The variable may hold the secret itself by mistake, so its value is not shown.
            raise _misconfigured(f"{self._prefix}_{name}_FILE names no readable text file; correct it") from None

    def _number(self, name: str, default: float) -> float:
        variable, text = self._own_or_common(name)
        if text and not (re.fullmatch(r"[0-9]*\.?[0-9]+", text) and float(text) > 0):
            raise _misconfigured(f"{variable} must be a number above 0, not {text!r}")
        return float(text or default)


def _parts(url: str) -> tuple[str, str, str]:
    """The path counts too, since one host of a cloud service serves many customers' archives."""
    parts = urlsplit(url.strip())
    scheme = parts.scheme.removeprefix("dicomweb+")
    return scheme, parts.netloc.lower().removesuffix(":443" if scheme == "https" else ":80"), parts.path.rstrip("/")


def _existing(variable: str, path: str) -> str | None:
    if path and not os.path.isfile(path):  # noqa: PTH113 (it is false, not an error, for a pasted key)
        raise _misconfigured(f"{variable} names no file; correct it")
    return path or None


def _misconfigured(problem: str) -> ConnectionError:
    """Every request would fail alike, as when the PACS is down."""
    return ConnectionError(errno.EINVAL, problem)
