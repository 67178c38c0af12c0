import subprocess
import sys
from pathlib import Path

import pytest

from cxrgate_gateway.backends.registry import installed_backends
from cxrgate_gateway.config import GatewayConfig, load_config, single_model_config
from cxrgate_gateway.errors import ConfigError

ROOT = Path(__file__).parents[2]
URL = "http://127.0.0.1:8000/v1"
SECRET = "sk-live-0123456789abcdef"


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "gateway.yaml").write_text(text, encoding=encoding)
    return load_config(tmp_path / "gateway.yaml")


def model(keys):
    return f"models:\n  m: {{endpoint: '{URL}', {keys}}}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_least_config_listens_on_loopback_and_serves_the_entrys_name(tmp_path, encoding):
    config = load(tmp_path, f"models:\r\n  medgemma:\r\n    endpoint: {URL}/\r\n", encoding)
    entry = config.models["medgemma"]
    assert (config.listen, entry.model, entry.endpoint) == ("127.0.0.1:50051", "medgemma", URL)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "must be a YAML mapping"),
        ("listen: 127.0.0.1:1\n", "models is missing"),
        ("models:\n", "models must hold at least one model"),
        ("models:\n  m: http://x/v1\n", "models.m must be a mapping"),
        ("models:\n  m: {}\n", "models.m needs an endpoint"),
        ("models:\n  m: {endpiont: x}\n", "models.m.endpiont is not a known key; did you mean endpoint?"),
        ("models:\n  m: {endpoint: 'localhost:8000'}\n", "models.m.endpoint must look like"),
        ("models:\n  m: {endpoint: 'triton://host'}\n", "gRPC port"),
        (f"models:\n  m: {{endpoint: 'http://me:{SECRET}@host:port/v1'}}\n", "endpoint must look like"),
        (model("") + "  m: {}\n", "line 3 repeats the key m"),
        (model("") + "timeout_seconds: 3\n", "timeout_seconds is not a known key at this level"),
        (model("") + "listen: 50051\n", "listen must be HOST:PORT"),
        (model("") + f"tokens: [{SECRET}]\n", "tokens.0 must be {env: VARIABLE} or {file: PATH}"),
        (model(f"api_key: {SECRET}"), "models.m.api_key must be {env: VARIABLE} or {file: PATH}"),
        (model(f"api_key:{SECRET}"), "is not a known key"),
        (model(f"api_key: {{env: {SECRET}}}"), "api_key.env must be the name of an environment variable"),
        (model(f"api_key: '{SECRET}"), "is not valid YAML near line"),
        (model(f"headers: {{X-Key: {{value: {SECRET}}}}}"), "headers.X-Key.value is not a known key"),
        (model("timeout_seconds: soon"), "timeout_seconds should be a valid number"),
        (model("timeout_seconds: .nan"), "timeout_seconds should be a finite number"),
        (model("max_concurrency: 0"), "max_concurrency should be greater than or equal to 1"),
        (model("max_concurrency: yes"), "max_concurrency cannot be true or false"),
        (model("score_method: best"), "should be 'auto', 'token_probability' or 'stated_probability'"),
        (model("extra_body: {model: other}"), "extra_body cannot set model"),
        (model("preprocess: {}"), "has preprocess, which is only for a triton:// endpoint"),
        (model("provider: bedrock"), "needs a region"),
        (model("region: eu"), "models.m has region, which is only for provider: bedrock."),
        (model("provider: gemini, api_version: 1"), "models.m has api_version, which is only for provider: azure."),
        (model("image_detial: low"), "did you mean image_detail?"),
        ("models:\n  m: {provider: azure}\n", "models.m needs an endpoint"),
        (
            "models:\n  m: {endpoint: 'triton://h:1', provider: azure}\n",
            "provider, which is only for an HTTP endpoint.",
        ),
        (model("backend: soap"), "models.m.backend names no usable backend; the installed backends are litellm ("),
        (model("backend: triton"), "models.m.endpoint must start with triton:// or tritons:// or"),
        (model("backend: litellm"), "models.m.provider is missing"),
        (model("backend: openai, provider: azure"), "provider is not for backend: openai"),
        ("models:\n  m: {endpoint: 'ftp://h'}\n", "triton (triton://, tritons://, triton+http://, triton+https://)"),
        ("models: !!python/object/apply:os.getcwd []\n", "is not valid YAML"),
    ],
)
def test_a_fault_gets_one_line_that_names_it_and_holds_no_secret(tmp_path, text, said):
    with pytest.raises(ConfigError) as caught:
        load(tmp_path, text)
    message = str(caught.value)
    assert said in message
    assert "gateway.yaml" in message
    assert SECRET not in message
    assert "\n" not in message


@pytest.mark.parametrize(
    ("entry", "backend"),
    [
        (f"endpoint: '{URL}'", "openai"),
        (f"endpoint: '{URL}', provider: null", "openai"),
        (f"endpoint: '{URL}', backend: openai", "openai"),
        (f"endpoint: '{URL}', provider: azure", "litellm"),
        ("provider: gemini", "litellm"),
        ("endpoint: 'TRITONS://host:8001/', score_method: auto", "triton"),
    ],
)
def test_the_backend_follows_from_the_scheme_and_the_keys(tmp_path, entry, backend):
    assert type(load(tmp_path, f"models:\n  m: {{{entry}}}\n").models["m"]) is installed_backends().usable[backend]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"absent\.yaml cannot be read"):
        load_config(tmp_path / "absent.yaml")


def test_a_merged_key_may_be_overridden(tmp_path):
    text = f"models:\n  a: &a {{endpoint: '{URL}', model: x}}\n  b: &b {{<<: *a, model: y}}\n  c: {{<<: *b}}\n"
    assert [entry.model for entry in load(tmp_path, text).models.values()] == ["x", "y", "y"]


def test_an_api_version_that_looks_like_a_date_stays_text(tmp_path):
    assert load(tmp_path, model("provider: azure, api_version: 2024-10-21")).models["m"].api_version == "2024-10-21"


def test_secrets_come_from_variables_and_from_files_beside_the_config(tmp_path, monkeypatch):
    (tmp_path / "key").write_text(f"{SECRET}\n")
    monkeypatch.setenv("TENANT", "north")
    entry = load(tmp_path, model("api_key: {file: key}, headers: {X-Tenant: {env: TENANT}, X-Floor: 3}")).models["m"]
    assert entry.request_headers() == {"authorization": f"Bearer {SECRET}", "x-tenant": "north", "x-floor": "3"}


def test_a_secret_of_several_lines_is_refused_unshown(tmp_path):
    (tmp_path / "key").write_text(f"{SECRET}\nmore\n")
    with pytest.raises(ConfigError, match="one line") as caught:
        load(tmp_path, model("api_key: {file: key}")).models["m"].request_headers()
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize(
    ("endpoint", "variables", "named", "key"),
    [
        (URL, {"OPENAI_API_KEY": "openai"}, None, None),
        ("https://api.openai.com.example/v1", {"OPENAI_API_KEY": "openai"}, None, None),
        ("https://api.openai.com/v1", {"OPENAI_API_KEY": "openai"}, None, "Bearer openai"),
        (URL, {"CXRGATE_API_KEY": "ours"}, None, "Bearer ours"),
        (URL, {"CXRGATE_API_KEY": "ours", "MINE": "mine"}, "MINE", "Bearer mine"),
    ],
)
def test_a_bare_endpoint_is_sent_only_a_key_meant_for_it(monkeypatch, endpoint, variables, named, key):
    monkeypatch.delenv("CXRGATE_API_KEY", raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    entry = single_model_config("m", endpoint, api_key_env=named).models["m"]
    assert entry.request_headers().get("authorization") == key


def test_the_full_address_of_the_call_is_taken_as_its_base():
    assert single_model_config("m", f"{URL}/chat/completions").models["m"].endpoint == URL


def test_a_bad_bare_endpoint_says_what_one_looks_like():
    with pytest.raises(ConfigError, match="The endpoint must look like http://HOST:PORT/v1"):
        single_model_config("m", "localhost:8000")


def test_the_example_loads_and_the_manual_names_every_key():
    assert load_config(ROOT / "examples/gateway.yaml").models
    manual = (ROOT / "docs/gateway.md").read_text()
    configs = [GatewayConfig, *(installed_backends().usable[name] for name in ("litellm", "openai", "triton"))]
    assert [key for config in configs for key in config.model_fields if f"`{key}`" not in manual] == []


def test_reading_a_config_loads_no_backend_library():
    heavy = {"litellm", "tritonclient", "pydicom", "aiohttp"}
    program = (
        "import sys, cxrgate_gateway.gateway, cxrgate_gateway.config as config;"
        f"config.load_config({str(ROOT / 'examples/gateway.yaml')!r}); print(sorted({heavy} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
