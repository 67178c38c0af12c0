"""What a PACS is asked, how gently, and with whose credentials."""

import base64
import threading
import time
import tracemalloc

import pytest
import trustme

from cxrgate.errors import InputError
from cxrgate.sources.headers import find_instances
from cxrgate.sources.reading import UnreadableError, for_each, image_version, list_folder, read_image
from cxrgate.sources.registry import restart_remote_sources
from support.radiology import radiograph, study_uid
from support.scripted_stores import ScriptedPacs

IMAGE = radiograph("A1")
MULTIPART = "multipart/related; boundary=x7"
PART = b"--x7\r\nContent-Type: application/dicom\r\n\r\n%b\r\n"
ODD = ["AB*1", "AB?1", "ABC1", "AB,1", "AB 1", "AB/1", "AB+1", "AB&1"]


@pytest.fixture
def pacs():
    twins = [radiograph("TWICE", study=name) for name in "xyz"]
    with ScriptedPacs([IMAGE, *twins, *map(radiograph, ODD)]) as pacs:
        yield pacs


def studies(pacs, *values, **options):
    search = find_instances(pacs.url, "AccessionNumber", values, ["StudyInstanceUID"], **options)
    return {value: {tags["StudyInstanceUID"] for tags in search.instances[value].values()} for value in values}


def test_an_instance_is_read_exactly_as_it_is_stored(pacs):
    assert read_image(pacs.url_of(IMAGE)) == IMAGE
    assert pacs.requests[-1].headers["Accept-Encoding"] == "identity"
    assert image_version(pacs.url_of(IMAGE)).size == 64
    with pytest.raises(UnreadableError, match="404") as raised:
        read_image(pacs.url_of(IMAGE) + "0")
    assert raised.value.missing


def sending(pacs, content_type, body, **headers):
    pacs.fault = lambda request: pacs.is_fetch(request) and (200, {"Content-Type": content_type} | headers, body)


@pytest.mark.parametrize("file", [IMAGE, b"\r\n\r\n--x\r\n--x8 --x7\r\n"], ids=["DICOM", "near misses"])
@pytest.mark.parametrize(
    ("content_type", "layout"),
    [
        ('Multipart/Related;Boundary="x7";type="application/dicom"', PART + b"--x7--"),
        (MULTIPART, b"\r\n" + PART + b"--x7--\r\n"),
        (MULTIPART, b"a preamble\r\n" + PART + b"--x7--\r\nan epilogue\r\n\r\n"),
        (MULTIPART, b"--x7 \r\n\r\n%b\r\n--x7--"),
        (MULTIPART, PART + b"--x7\r\n"),
        (MULTIPART, PART.removesuffix(b"\r\n")),
        ("multipart/related", b"%b"),
        (MULTIPART, b"\n" + PART + b"--x7\r\n\r\n--x7--"),
        (MULTIPART, PART.removeprefix(b"--x7\r\n") + b"--x7--"),
        ('multipart/related; type="application/dicom; boundary=x7"', PART + b"--x7--"),
        ('multipart/related; boundary="<x7>"', (PART + b"--x7--").replace(b"x7", b"<x7>")),
    ],
)
def test_an_instance_is_the_same_however_a_server_wraps_it(pacs, content_type, layout, file):
    sending(pacs, content_type, layout % file)
    assert read_image(pacs.url_of(IMAGE)) == file


@pytest.mark.parametrize(
    ("content_type", "body", "message"),
    [
        (MULTIPART, PART * 2 + b"--x7--", "2 files for one instance"),
        (MULTIPART, (PART + b"--x7--\r\n") * 2, "2 files"),
        (MULTIPART, PART + b"--x7\r\nContent-Ty", "damaged"),
        (MULTIPART, b"--x7--\r\n", "0 files"),
        (MULTIPART, PART + b"--x7--more of the file", "damaged"),
        ("", b"a picture", "as no type"),
        (MULTIPART, IMAGE, "0 files"),
        ("image/jpeg", b"a picture", "as image/jpeg"),
    ],
)
def test_a_reply_that_is_not_one_instance_is_refused(pacs, content_type, body, message):
    sending(pacs, content_type, body)
    with pytest.raises(UnreadableError, match=message):
        read_image(pacs.url_of(IMAGE))


@pytest.mark.parametrize(
    ("headers", "start"), [({"Content-Length": 10**6}, b""), ({"Transfer-Encoding": "chunked"}, b"7fffffffffff\r\n")]
)
def test_an_instance_that_is_cut_short_is_not_taken_for_whole(pacs, monkeypatch, headers, start):
    monkeypatch.setattr("cxrgate.sources.dicomweb.connection.RETRY_AFTER_SECONDS", ())
    sending(pacs, MULTIPART, start + PART % IMAGE, **headers)
    with pytest.raises(UnreadableError, match="IncompleteRead") as raised:
        read_image(pacs.url_of(IMAGE))
    assert raised.value.store_is_down


def test_a_large_instance_is_in_memory_only_twice(pacs):
    size, url = 8 << 20, pacs.url_of(IMAGE)
    sending(pacs, MULTIPART, PART % bytes(size) + b"--x7--")
    read_image(url)
    tracemalloc.start()
    try:
        assert len(read_image(url)) == size
        assert tracemalloc.get_traced_memory()[1] < 2.5 * size
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("page", [1, 2, 1000])
def test_every_page_is_read_whatever_the_server_caps_it_at(pacs, page):
    pacs.page = page
    assert studies(pacs, "TWICE") == {"TWICE": set(map(study_uid, "xyz"))}


def test_a_server_that_ignores_the_offset_is_not_asked_for_ever(pacs):
    pacs.honours_offset = False
    assert studies(pacs, "A1") == {"A1": {study_uid("A1")}}


def test_a_server_that_ignores_the_search_is_not_listed(pacs):
    pacs.honours_filter = False
    with pytest.raises(InputError, match="ignores a search by AccessionNumber"):
        studies(pacs, "A1")
    assert len(pacs.requests) == 1


def test_a_wildcard_in_an_accession_number_finds_that_study_alone(pacs):
    assert studies(pacs, *ODD) == {value: {study_uid(value)} for value in ODD}
    assert studies(pacs, "ABC*", "AB*") == {"ABC*": set(), "AB*": set()}
    assert not any("*" in request.query.get("AccessionNumber", "") for request in pacs.requests)


@pytest.mark.parametrize(
    ("key", "value"), [("AccessionNumber", "*"), ("AccessionNumber", "????"), ("StudyInstanceUID", "1.*")]
)
def test_a_value_that_would_match_anything_is_never_sent(pacs, key, value):
    assert value in find_instances(pacs.url, key, [value]).problems
    assert not pacs.requests


def test_a_study_can_be_listed_but_not_the_whole_pacs(pacs):
    with pytest.raises(InputError, match="a whole PACS is never listed"):
        list_folder(pacs.url)
    assert not pacs.requests
    study = f"{pacs.url}/studies/{study_uid('A1')}"
    assert [f"{study}/{name}" for name in list_folder(study)] == [pacs.url_of(IMAGE)]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ("drop", "cannot be reached"),
        ((500, {}, b""), "answers 500"),
        ((503, {}, b""), "answers 503"),
        ((404, {}, b""), "the URL must end where /studies would follow"),
        ((401, {}, b""), "set CXRGATE_PACS_URL"),
        ((206, {}, b"[]"), "answers 206"),
        ((200, {"Content-Type": "text/html"}, b"Log in"), "a web page"),
    ],
)
def test_a_failed_search_is_not_taken_for_an_absent_study(pacs, reply, message):
    pacs.fault = lambda request: reply
    with pytest.raises(InputError, match=message):
        studies(pacs, "A1")
    assert studies(pacs, "A1", optional={"A1"}) == {"A1": set()}


def test_a_study_that_the_pacs_will_not_give_does_not_leave_its_namesake_as_the_only_one(pacs):
    pacs.store([radiograph("A1", study="archived", NumberOfStudyRelatedInstances=1)])
    pacs.fault = lambda request: study_uid("archived") in request.path and (404, {}, b"")
    assert "gives none of them" in find_instances(pacs.url, "AccessionNumber", ["A1"]).problems["A1"]


def test_a_busy_moment_is_waited_out(pacs):
    faults = ["drop", (429, {"Retry-After": 0}, b"")]
    pacs.fault = lambda request: faults and faults.pop()
    assert read_image(pacs.url_of(IMAGE)) == IMAGE


def test_half_an_image_is_not_taken_for_the_whole(pacs):
    pacs.fault = lambda request: pacs.is_fetch(request) and (200, {"Content-Length": 9000}, IMAGE[:300])
    with pytest.raises(UnreadableError) as raised:
        read_image(pacs.url_of(IMAGE))
    assert raised.value.store_is_down


def test_a_silent_pacs_is_waited_for_once(pacs, monkeypatch):
    monkeypatch.setenv("CXRGATE_PACS_TIMEOUT_SECONDS", "0.5")
    monkeypatch.setenv("CXRGATE_PACS_CONCURRENCY", "1")
    over = threading.Event()
    pacs.fault = lambda request: over.wait(30) and "drop"

    def fails(url):
        with pytest.raises(UnreadableError, match="gives no answer"):
            read_image(url)

    list(for_each(fails, [pacs.url_of(IMAGE)] * 20))
    over.set()
    assert len(pacs.requests) < 10


def test_requests_are_few_at_once_spaced_and_only_read(pacs, monkeypatch):
    monkeypatch.setenv("CXRGATE_PACS_CONCURRENCY", "2")
    pacs.fault = lambda request: time.sleep(0.02)
    studies(pacs, *ODD)
    assert pacs.most_in_flight == 2
    assert {request.method for request in pacs.requests} == {"GET"}

    monkeypatch.setenv("CXRGATE_PACS_REQUESTS_PER_SECOND", "25")
    restart_remote_sources()
    pacs.fault, pacs.requests, start = lambda request: None, [], time.monotonic()
    studies(pacs, *ODD[:3])
    assert time.monotonic() - start >= (len(pacs.requests) - 1) / 25


def authorizations(pacs):
    return {request.headers.get("Authorization") for request in pacs.requests}


def test_credentials_go_only_to_their_own_pacs(pacs, monkeypatch, tmp_path):
    (tmp_path / "token").write_text("first\n")
    (tmp_path / "netrc").write_text("default login anyone password anywhere\n")
    with ScriptedPacs([IMAGE]) as north, ScriptedPacs([IMAGE]) as stranger:
        variables = {"URL": pacs.url + "/", "TOKEN_FILE": tmp_path / "token", "NORTH_URL": north.address + "/web"}
        for name, value in (variables | {"NORTH_USER": "me", "NORTH_PASSWORD": "é:x"}).items():
            monkeypatch.setenv(f"CXRGATE_PACS_{name}", str(value))
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        for server in (pacs, north, stranger):
            read_image(server.url_of(IMAGE))
        assert authorizations(north) == {"Basic " + base64.b64encode("me:é:x".encode()).decode()}
        assert authorizations(stranger) == {None}

        (tmp_path / "token").write_text("renewed")
        stranger.requests.clear()
        pacs.fault = lambda request: (302, {"Location": stranger.address + request.path}, b"")
        with pytest.raises(UnreadableError, match="not followed"):
            read_image(pacs.url_of(IMAGE))
        assert (authorizations(pacs), stranger.requests) == ({"Bearer first", "Bearer renewed"}, [])

        pacs.requests.clear()
        with pytest.raises(UnreadableError):
            read_image(pacs.url_of(IMAGE).replace("/web/", "/another-customer/"))
        assert authorizations(pacs) == {None}


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"URL": "", "TOKEN": "s3cret"}, "Set CXRGATE_PACS_URL"),
        ({"TOKEN": "s3cret\nX: y"}, "one word of ASCII"),
        ({"TOKEN_FILE": "s3cret"}, "CXRGATE_PACS_TOKEN_FILE names no readable"),
        ({"CA_FILE": "s3cret"}, "CXRGATE_PACS_CA_FILE names no file"),
        ({"CONCURRENCY": "0"}, "CXRGATE_PACS_CONCURRENCY must be a number above 0"),
    ],
)
def test_a_wrong_setting_is_named_without_its_secret(pacs, monkeypatch, variables, message):
    for name, value in ({"URL": pacs.url} | variables).items():
        monkeypatch.setenv(f"CXRGATE_PACS_{name}", value)
    with pytest.raises(InputError, match=message) as raised:
        studies(pacs, "A1")
    assert "s3cret" not in str(raised.value)
    assert not pacs.requests


def test_a_private_ca_is_trusted_only_when_it_is_named(monkeypatch, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with ScriptedPacs([IMAGE], authority.issue_cert("127.0.0.1")) as pacs:
        with pytest.raises(UnreadableError, match="CXRGATE_PACS_CA_FILE"):
            read_image(pacs.url_of(IMAGE))
        monkeypatch.setenv("CXRGATE_PACS_CA_FILE", str(tmp_path / "ca.pem"))
        restart_remote_sources()
        assert read_image(pacs.url_of(IMAGE)) == IMAGE
