"""The way to one PACS. Every request passes through here: only GET, a few at a time, and evenly spaced."""

import errno
import math
import threading
import time
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter

from cxrgate.sources.dicomweb.multipart import only_part
from cxrgate.sources.dicomweb.settings import PacsSettings
from cxrgate_common.imaging import MAX_IMAGE_BYTES

RETRY_AFTER_SECONDS = (0.5, 1.0, 2.0)
_LONGEST_PAUSE_SECONDS = 60
_BUSY = (408, 429, 502, 503, 504)
_AS_STORED = 'multipart/related; type="application/dicom"; transfer-syntax=*'
_MULTIPART_OVERHEAD = 1 << 16


class PacsConnection(requests.Session):
    def __init__(self, url: str) -> None:
        super().__init__()
        self._name = f"The PACS at {urlsplit(url).netloc}"
        self._settings = settings = PacsSettings(url)
        self._slots = threading.Semaphore(settings.concurrency)
        self._turn = threading.Lock()
        self._next_start = self._timed_out_at = -math.inf
        self.mount(url, HTTPAdapter(pool_maxsize=settings.concurrency))
        self.auth = self._authorize
        self.headers["User-Agent"] = "cxrgate"
        # Or requests would look for proxies at every request, and read ~/.netrc, whose default goes to any host.
        self._sending = self.merge_environment_settings(url, {}, True, settings.ca_file or True, settings.certificate)
        self.trust_env = False

    def instance(self, url: str) -> bytes:
        """Its file, as it is stored."""
        response = self.get(url, headers={"Accept": _AS_STORED})
        return only_part(response.headers.get("Content-Type", ""), response.content)

    def request(self, method: Any, url: Any, *_: Any, headers: Any = None, **__: Any) -> requests.Response:
        if method != "GET":
            raise ValueError("a PACS is only ever read")
        accept = headers["Accept"]
        # A bare wildcard is understood even by a server that does not decode queries, and a + is a space only to some.
        url = url.replace("%3F", "?").replace("+", "%20") if "?" in url else url
        for pause in RETRY_AFTER_SECONDS:
            try:
                response = self._attempt(url, accept)
            except ConnectionResetError:
                time.sleep(pause)
                continue
            if response.status_code not in _BUSY:
                return self._checked(response)
            # A busy PACS gets a rest from every thread.
            asked = response.headers.get("Retry-After", "")
            pause = min(int(asked), _LONGEST_PAUSE_SECONDS) if asked.isdecimal() else pause
            with self._turn:
                self._next_start = max(self._next_start, time.monotonic() + pause)
        return self._checked(self._attempt(url, accept))

    def get_redirect_target(self, resp: requests.Response) -> None:
        """No redirect is followed: it could lead to any host."""

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if authorization := self._settings.authorization():
            request.headers["Authorization"] = authorization
        return request

    def _attempt(self, url: str, accept: str) -> requests.Response:
        settings, queued_at = self._settings, time.monotonic()
        silence = TimeoutError(errno.ETIMEDOUT, f"{self._name} gives no answer in {settings.timeout_seconds:g} s")
        with self._slots:
            # Or each request in the queue would wait out a silent PACS in turn.
            if self._timed_out_at > queued_at:
                raise silence
            with self._turn:
                time.sleep(max(0, self._next_start - time.monotonic()))
                self._next_start = time.monotonic() + 1 / settings.requests_per_second
            try:
                return self._get(url, accept)
            except requests.Timeout as error:
                self._timed_out_at = time.monotonic()
                raise silence from error
            except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError) as error:
                cause = _first_cause(error)
                if "CERTIFICATE" in cause:
                    fix = "name a private CA's file in CXRGATE_PACS_CA_FILE, and any certificate of yours in _CERT_FILE"
                    raise ConnectionError(errno.EPROTO, f"{self._name} fails the TLS check ({cause}); {fix}") from error
                raise ConnectionResetError(errno.EIO, f"{self._name} cannot be reached ({cause})") from error

    def _get(self, url: str, accept: str) -> requests.Response:
        with super().request(
            "GET",
            url,
            # Orthanc takes 70 ms to gzip each megabyte, which is longer than a hospital's network takes to carry it.
            headers={"Accept": accept} | ({"Accept-Encoding": "identity"} if accept == _AS_STORED else {}),
            timeout=self._settings.timeout_seconds,
            **self._sending,
        ) as response:
            if int(response.headers.get("Content-Length", 0)) > MAX_IMAGE_BYTES + _MULTIPART_OVERHEAD:
                raise OSError(errno.EFBIG, f"{self._name} sends more than the limit of {MAX_IMAGE_BYTES >> 20} MiB")
            # The body, too, is read within the limit on requests at once.
            # `content` would take it 10 kB at a time, which nearly doubles the CPU time of a fetch.
            # A length has been checked, but a chunk's may be anything.
            response._content = b"".join(response.iter_content(None if response.raw.length_remaining else 1 << 20))
        # That more pages follow is no news, and dicomweb-client would log it.
        response.headers.pop("Warning", None)
        return response

    def _checked(self, response: requests.Response) -> requests.Response:
        status = response.status_code
        answer = f"{self._name} answers {status} {response.reason or ''}".strip()
        if status in (401, 403):
            raise ConnectionError(errno.EACCES, f"{answer}; {self._settings.how_to_get_access()}")
        if status in (404, 410):
            raise FileNotFoundError(errno.ENOENT, answer)
        if 300 <= status < 400:
            raise ConnectionError(errno.EPROTO, f"{answer}, which is not followed; give the URL that it leads to")
        if status >= 500 or status in _BUSY:
            raise ConnectionError(errno.EIO, answer)
        # 206 is a study with some of its instances left out.
        if status not in (200, 204):
            raise OSError(errno.EIO, answer)
        if response.content and "html" in response.headers.get("Content-Type", ""):
            raise ConnectionError(errno.EPROTO, f"{self._name} answers with a web page; check the URL and credentials")
        return response


def _first_cause(error: BaseException) -> str:
    """Such as "Connection refused", without the layers around it, which repeat the URL."""
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return str(getattr(error, "strerror", None) or type(error).__name__)
