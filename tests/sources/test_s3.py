"""Listing and reading S3, and where its credentials come from."""

import numpy as np
import pytest
import trustme

from cxrgate.errors import InputError
from cxrgate.sources.reading import UnreadableError, image_exists, is_folder, list_folder, read_image, read_tags
from cxrgate.sources.registry import restart_remote_sources
from support.radiology import radiograph
from support.scripted_stores import ScriptedMetadata, ScriptedS3
from support.stores import S3_KEYS, use_environment
from support.tasks import imported_cases, imported_results

NAMES = ["a b+é#%20.png", *(f"p{number}/x.png" for number in range(7))]
FILES = {f"set/{name}": name for name in NAMES} | {"set/": "", "set/p1/": "", "set/.hidden": "x", "set-old/a.png": "x"}
URL = "s3://cxr/set/p1/x.png"


@pytest.fixture
def s3(monkeypatch):
    with ScriptedS3(FILES) as s3, ScriptedMetadata() as s3.metadata:
        s3.environment["AWS_EC2_METADATA_SERVICE_ENDPOINT"] = s3.metadata.address
        use_environment(monkeypatch, s3.environment)
        yield s3


def test_a_prefix_is_listed_through_every_page_and_without_its_namesakes(s3):
    assert list_folder("s3://cxr/set") == NAMES
    s3.requests.clear()
    assert [read_image(f"s3://cxr/set/{name}").decode() for name in NAMES] == NAMES
    assert [request.method for request in s3.requests] == ["GET"] * len(NAMES)
    assert [is_folder(url) for url in ("s3://cxr", "s3://cxr/set/p1", "s3://cxr/se", URL)] == [True, True, False, False]


@pytest.mark.parametrize(
    ("url", "message"), [("s3://cxr/se", "not exist"), ("s3://no/set", "not exist"), (URL, "is a file")]
)
def test_a_wrong_prefix_is_named(s3, url, message):
    with pytest.raises(InputError, match=message):
        list_folder(url)


def test_a_header_is_read_without_the_pixels_but_never_in_part(s3):
    pixels = np.zeros((600, 600), np.uint8)
    s3.files |= {
        "usual": radiograph("A1", pixels),
        "long": radiograph("A1", pixels, StrainAdditionalInformation="x" * 200_000),
    }
    for name, ranged in (("usual", [True]), ("long", [True, False])):
        s3.requests.clear()
        assert read_tags(f"s3://cxr/{name}", ["ViewPosition"]) == {"ViewPosition": "PA"}
        assert ["Range" in request.headers for request in s3.requests if request.method == "GET"] == ranged


@pytest.mark.parametrize(
    ("reply", "message"), [("drop", "cannot be reached"), ((503, {}, b""), "503"), ((403, {}, b""), "no credentials")]
)
def test_a_store_that_is_down_is_not_taken_for_a_missing_file(s3, reply, message):
    assert not image_exists(URL + "x")
    s3.fault = lambda request: reply
    with pytest.raises(UnreadableError, match=message) as raised:
        image_exists(URL)
    assert raised.value.store_is_down


@pytest.mark.parametrize(
    ("headers", "message"),
    [({"Content-Length": 9}, "cannot be reached"), ({"x-amz-checksum-crc32": "AAAAAA=="}, "checksum")],
)
def test_a_file_that_arrives_short_or_changed_is_refused(s3, headers, message):
    s3.fault = lambda request: request.method == "GET" and (200, headers, b"a file")
    with pytest.raises(UnreadableError, match=message):
        read_image(URL)


def test_a_products_results_are_read_from_a_prefix_or_one_object_and_none_is_lost_to_an_outage(s3, work):
    s3.files |= {f"out/p{at}/{at}.json": b'{"ptx": %g}' % (at / 16) for at in range(10)} | {"out/a.pdf": b"%PDF"}
    s3.files["codes.csv"] = b"code,class\nptx,Mass\n"
    labels = work.write("labels.csv", "image,Mass\n" + "".join(f"{at}.png,{at % 2}\n" for at in range(10)))

    def read(url, **options):
        found = imported_cases("classify", labels=labels, predictions=url, codes="s3://cxr/codes.csv", **options)
        scores = imported_results(found)
        return found.model, scores, " ".join(found.notes)

    assert read("s3://cxr/out/")[:2] == ("out", {f"{at}.png": [at / 16] for at in range(10)})
    assert read("s3://cxr/out/p4/4.json")[1] == {"4.png": [0.25]}
    assert "a small part of --score-range 0:100" in read("s3://cxr/out", score_range=(0, 100))[2]
    s3.fault = lambda request: request.path.endswith("9.json") and (503, {}, b"")
    with pytest.raises(InputError, match=r"9\.json.* 503"):
        read("s3://cxr/out")


def signed_by(s3):
    return s3.requests[-1].headers.get("Authorization", "").partition("Credential=")[2].partition("/")[0]


def test_credentials_come_from_the_environment_or_a_file(s3, monkeypatch, tmp_path):
    (tmp_path / "keys").write_text("[pacs]\naws_access_key_id = filed\naws_secret_access_key = x\n")
    in_a_file = {"AWS_SHARED_CREDENTIALS_FILE": tmp_path / "keys", "AWS_PROFILE": "pacs"}
    for variables, key in ((S3_KEYS, "tester"), (in_a_file, "filed")):
        use_environment(monkeypatch, s3.environment | variables)
        restart_remote_sources()
        read_image(URL)
        assert signed_by(s3) == key


@pytest.mark.parametrize("container", [False, True])
def test_the_metadata_service_is_asked_only_on_request(s3, monkeypatch, container):
    monkeypatch.setenv("AWS_DEFAULTS_MODE", "auto")
    if container:
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{s3.metadata.address}/container")
    read_image(URL)
    assert (s3.metadata.requests, signed_by(s3)) == ([], "")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "false")
    restart_remote_sources()
    read_image(URL)
    assert signed_by(s3) == ScriptedMetadata.KEY


def test_a_private_ca_is_trusted_only_when_it_is_named(monkeypatch, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with ScriptedS3(FILES, authority.issue_cert("127.0.0.1")) as s3:
        use_environment(monkeypatch, s3.environment)
        with pytest.raises(UnreadableError, match="AWS_CA_BUNDLE"):
            read_image(URL)
        monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "ca.pem"))
        restart_remote_sources()
        assert read_image(URL) == b"p1/x.png"
