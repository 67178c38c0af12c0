"""A PACS, an S3 store and a cloud's metadata service on loopback, for faults and for seeing what is asked."""

import fnmatch
import hashlib
import io
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

import pydicom


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes = b""


class ScriptedServer:
    """`fault(request)` may give the (status, headers, body) to send instead, or "drop" to close the connection."""

    def __init__(self, certificate=None):
        self.requests, self.fault = [], lambda request: None
        self.in_flight = self.most_in_flight = 0
        self._counting = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            certificate.configure_cert(context)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.address = f"http{'s' if certificate else ''}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def handle(self, request):
        with self._counting:
            self.requests.append(request)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            return self.fault(request) or self.answer(request)
        finally:
            with self._counting:
                self.in_flight -= 1


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """A client that has given up is no news."""


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        url = urlsplit(self.path)
        if self.headers.get("Expect"):
            self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, unquote(url.path), dict(parse_qsl(url.query)), dict(self.headers), sent)
        if (reply := self.server.owner.handle(request)) == "drop":
            return
        status, headers, body = reply
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def log_message(self, *_):
        pass


class ScriptedPacs(ScriptedServer):
    def __init__(self, files, certificate=None):
        super().__init__(certificate)
        self.url = f"dicomweb+{self.address}/web"
        self.page, self.honours_offset, self.honours_filter = 1000, True, True
        self._instances = {}
        self.store(files)

    def store(self, files):
        for data in files:
            header = pydicom.dcmread(io.BytesIO(data), stop_before_pixels=True)
            uids = header.StudyInstanceUID, header.SeriesInstanceUID, header.SOPInstanceUID
            self._instances["/web/studies/{}/series/{}/instances/{}".format(*uids)] = header, data

    def url_of(self, data):
        return next(f"dicomweb+{self.address}{path}" for path, (_, own) in self._instances.items() if own == data)

    def fetched(self):
        return [request.path for request in self.requests if self.is_fetch(request)]

    def is_fetch(self, request):
        return request.path in self._instances

    def answer(self, request):
        if self.is_fetch(request):
            assert "transfer-syntax=*" in request.headers["Accept"]
            body = b"--x7\r\nContent-Type: application/dicom\r\n\r\n%b\r\n--x7--\r\n" % self._instances[request.path][1]
            return 200, {"Content-Type": 'multipart/related; type="application/dicom"; boundary=x7'}, body
        if request.path in ("/web/studies", "/web/instances"):
            return self._search(request)
        under = request.path.removesuffix("metadata")
        headers = [header for path, (header, _) in self._instances.items() if f"{path}/".startswith(under)]
        return _dicom_json(headers) if headers else (404, {}, b"")

    def _search(self, request):
        (keyword,) = set(request.query) - {"limit", "offset"}
        level = "StudyInstanceUID" if request.path.endswith("studies") else "SOPInstanceUID"
        found = {
            header[level].value: header
            for header, _ in self._instances.values()
            if not self.honours_filter or fnmatch.fnmatchcase(header[keyword].value, request.query[keyword])
        }
        start = int(request.query.get("offset", 0)) if self.honours_offset else 0
        page = list(found.values())[start : start + min(self.page, int(request.query["limit"]))]
        return _dicom_json(page) if page else (204, {}, b"")


def _dicom_json(headers):
    return 200, {"Content-Type": "application/dicom+json"}, json.dumps([one.to_json_dict() for one in headers]).encode()


class ScriptedS3(ScriptedServer):
    """One bucket, `cxr`, which lists three keys a page."""

    def __init__(self, files, certificate=None):
        super().__init__(certificate)
        self.files = {key: data.encode() if isinstance(data, str) else data for key, data in files.items()}
        self.environment = {"AWS_ENDPOINT_URL": self.address, "AWS_MAX_ATTEMPTS": 1}

    def answer(self, request):
        bucket, _, key = request.path[1:].partition("/")
        if bucket != "cxr" or (key and key not in self.files):
            return 404, {}, b"<Error><Code>NoSuch%b</Code></Error>" % (b"Key" if bucket == "cxr" else b"Bucket")
        if not key:
            return 200, {}, self._listing(request.query).encode()
        end = int(request.headers["Range"].partition("-")[2]) + 1 if "Range" in request.headers else None
        return 206 if end else 200, {"ETag": self._etag(key)}, self.files[key][:end]

    def _etag(self, key):
        return f'"{hashlib.md5(self.files[key]).hexdigest()}"'

    def _listing(self, query):
        after = query.get("continuation-token", "")
        keys = sorted(key for key in self.files if key.startswith(query.get("prefix", "")) and key > after)
        items = "".join(
            f"<Contents><Key>{escape(key)}</Key><Size>{len(self.files[key])}</Size><ETag>{self._etag(key)}</ETag></Contents>"
            for key in keys[:3]
        )
        if len(keys) > 3:
            items += f"<IsTruncated>true</IsTruncated><NextContinuationToken>{escape(keys[2])}</NextContinuationToken>"
        return f"<ListBucketResult>{items}</ListBucketResult>"


class ScriptedMetadata(ScriptedServer):
    """Hands out the credentials of a machine's role, as EC2 does, or at /container those of a container's."""

    KEY = "ROLEKEY"

    def answer(self, request):
        if not request.path.endswith(("/role", "/container")):
            return 200, {}, b"role"
        role = {"AccessKeyId": self.KEY, "SecretAccessKey": "s", "Token": "t", "Expiration": "2099-01-01T00:00:00Z"}
        return 200, {}, json.dumps(role).encode()
