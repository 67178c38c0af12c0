"""A program written against a release keeps working. `make check` holds the protocol to it, with `buf breaking`."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import grpc
import jsonschema
import pytest
import yaml

from releases import frozen, surface
from support.commands import cxrgate
from support.endpoint import ScriptedEndpoint

ROOT = Path(__file__).parents[2]
RELEASES = frozen.every_release()
every_release = pytest.mark.parametrize("release", RELEASES, ids=str)


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    described = subprocess.run([sys.executable, surface.__file__], stdout=subprocess.PIPE, check=True).stdout
    # A new file, since one of the release's may still hold the release's views.
    folder = RELEASES[-1].unpack(tmp_path_factory.mktemp("study"))
    cxrgate("import", "classify", folder / "labels.csv", folder / "whole.csv", "--db", folder / "new.duckdb", status=0)
    names = sorted({name.split()[0] for release in RELEASES for name in release.surface["views"]})
    with duckdb.connect(folder / "new.duckdb", read_only=True) as connection:
        return json.loads(described) | {"views": surface.views(connection, names), "helm": surface.helm(ROOT)}


@every_release
@pytest.mark.parametrize("part", ["commands", "python", "views", "helm"])
def test_nothing_is_removed_or_changed(release, part, today):
    assert release.surface[part]
    corrected = {
        name: facts | {"default": change["default"]}
        for name, facts in release.surface[part].items()
        for change in release.changes_of(name)
        if "default" in change
    }
    assert surface.breaks(release.surface[part] | corrected, today[part]) == []


@every_release
def test_released_helm_values_fit_the_schema(release, tmp_path):
    def merged(defaults, given):
        if not (isinstance(defaults, dict) and isinstance(given, dict)):
            return given
        return defaults | {key: merged(defaults.get(key), value) for key, value in given.items()}

    chart = ROOT / "helm" / "cxrgate"
    schema = jsonschema.Draft7Validator(json.loads((chart / "values.schema.json").read_text()))
    defaults = yaml.safe_load((chart / "values.yaml").read_text())
    samples = list((release.unpack(tmp_path) / "helm").iterdir())
    assert samples
    for sample in samples:
        values = merged(defaults, yaml.safe_load(sample.read_text()))
        assert [fault.message for fault in schema.iter_errors(values)] == [], sample.name


@every_release
def test_a_config_with_every_key_loads_and_takes_effect(release, tmp_path, monkeypatch):
    monkeypatch.chdir(release.unpack(tmp_path))
    monkeypatch.setenv("STUDY_KEY", "study-key")
    config, run = tmp_path / "gateway.yaml", ("run", "questions", "questions.jsonl", "--limit", "1", "--model", "chat")
    with ScriptedEndpoint() as endpoint:
        text = config.read_text().replace("CHAT_URL", endpoint.url)
        config.write_text(text)
        cxrgate(*run, "--config", config, status=0)
        # The keys of a model that is not called are checked too, or the run above would prove nothing of them.
        config.write_text(text.replace("mask_threshold", "mask_cutoff"))
        assert "mask_cutoff" in cxrgate(*run, "--config", config, status=2).err
    body, headers = endpoint.requests[0], endpoint.headers[0]
    assert (body["model"], body["top_p"], body["max_completion_tokens"]) == ("served-name", 0.9, 8192)
    assert '"detail": "high"' in json.dumps(body)
    sent = [headers[name] for name in ("authorization", "x-team", "x-secret")]
    assert sent == ["Bearer study-key", "radiology", "study-key"]


def test_the_key_is_taken_from_its_variable(monkeypatch):
    monkeypatch.setenv("CXRGATE_API_KEY", "study-key")
    with ScriptedEndpoint() as endpoint:
        cxrgate("check", "--endpoint", endpoint.url, "--model", "scripted")
    assert {headers["authorization"] for headers in endpoint.headers} == {"Bearer study-key"}


def test_the_gateway_token_is_taken_from_its_variable(monkeypatch):
    seen = set()

    class Listener(grpc.GenericRpcHandler):
        def service(self, call):
            seen.add(dict(call.invocation_metadata).get("authorization"))

    monkeypatch.setenv("CXRGATE_GATEWAY_TOKEN", "study-token-0123456789")
    with ThreadPoolExecutor(1) as pool:
        server = grpc.server(pool, handlers=[Listener()])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            cxrgate("check", "--gateway", f"127.0.0.1:{port}", "--model", "m", status=2)
        finally:
            server.stop(None).wait()
    assert "Bearer study-token-0123456789" in seen


@pytest.mark.parametrize(
    ("part", "name", "facts", "is_break"),
    [
        ("commands", "cxrgate gate --junit", None, True),
        ("commands", "cxrgate run classify --concurrency", {"default": 8}, True),
        ("commands", "cxrgate sql --format", {"choices": ["table", "json"]}, True),
        ("commands", "cxrgate sql --format", {"choices": ["table", "csv", "json", "xml"]}, False),
        ("commands", "cxrgate sql <2>", {"required": True}, True),
        ("commands", "cxrgate sql --wide", {"required": False}, False),
        ("commands", "cxrgate new <1>", {"required": True}, False),
        ("python", "Results.run_classify shard", None, True),
        ("python", "Results.gate policy", {"position": 1}, True),
        ("python", "Results.gate baseline", {"required": True}, True),
        ("python", "Results.gate baseline", {"position": 2}, False),
        ("python", "InputError", {"parents": ["Exception"]}, True),
        ("python", "Run.failed", None, True),
        ("views", "class_metrics auroc", {"type": "VARCHAR"}, True),
        ("helm", "values gateway replicas", {"default": 1}, True),
        ("helm", "values evaluations * shards", {"maximum": 10}, True),
        ("helm", "values evaluations * owner", {"required": True}, True),
    ],
)
def test_a_break_is_told_from_an_addition(part, name, facts, is_break):
    released = RELEASES[0].surface[part]
    later = released | {name: facts and released.get(name, {}) | facts}
    assert [name in each for each in surface.breaks(released, later)] == [True] * is_break
