"""What the chart renders, with no cluster."""

import json
import shutil

import httpx
import kubernetes_validate
import pytest
import yaml

from cxrgate_gateway.backends.registry import installed_backends
from cxrgate_gateway.config import load_config
from support.cluster import CHART, eventually, helm, rendered
from support.servers import TRITON_MODELS, free_port, serve_triton

EXAMPLES = sorted(path.name for path in (CHART / "ci").iterdir())
EVALUATION = {"model": "m", "args": ["chexpercept", "/data"]}
LEAST = {"gateway": {"models": {"m": {"endpoint": "http://m/v1"}}}, "data": {"existingClaim": "data"}}


def example(name, **options):
    return rendered("--values", CHART / "ci" / f"{name}-values.yaml", **options)


def one(resources, kind, ending=""):
    (found,) = [each for each in resources if each["kind"] == kind and each["metadata"]["name"].endswith(ending)]
    return found


def config_of(resources, folder):
    (folder / "gateway.yaml").write_text(one(resources, "ConfigMap", "gateway")["data"]["gateway.yaml"])
    return load_config(folder / "gateway.yaml")


@pytest.mark.parametrize("file", [None, *EXAMPLES])
def test_every_example_is_strictly_valid_on_the_oldest_kubernetes_and_to_the_gateway(file, tmp_path):
    values = ["--values", CHART / "ci" / file] if file else []
    helm("lint", CHART, "--strict", "--kube-version", "1.29.0", *values)
    resources = rendered(*values)
    for resource in resources:
        if resource["kind"] not in ("ServiceMonitor", "PrometheusRule"):
            kubernetes_validate.validate(resource, "1.29", strict=True)
    config, pod = config_of(resources, tmp_path), one(resources, "Deployment", "gateway")["spec"]["template"]["spec"]
    slowest = max(model.timeout_seconds for model in config.models.values())
    assert slowest < config.drain_seconds < pod["terminationGracePeriodSeconds"]


def test_the_validator_notices_a_misspelt_field():
    service = one(rendered(), "Service")
    service["spec"]["clusterIp"] = service["spec"].pop("clusterIP")
    with pytest.raises(kubernetes_validate.ValidationError, match="clusterIp"):
        kubernetes_validate.validate(service, "1.29", strict=True)


def test_the_schema_knows_the_keys_of_a_model():
    model = json.loads((CHART / "values.schema.json").read_text())["definitions"]["model"]
    backends = installed_backends().usable
    ours = model["if"]["properties"]["backend"]["enum"]
    assert ours == [name for name, config in backends.items() if config.__module__.startswith("cxrgate_gateway.")]
    keys = {key for name in ours for key in backends[name].model_fields}
    assert model["properties"].keys() == set(model["then"]["propertyNames"]["enum"]) == keys


@pytest.mark.parametrize(
    "model",
    [
        {"endpoint": "toy://host", "gain": 2},
        {"backend": "toy", "endpoint": "https://host/predict", "request": {"field": "file"}},
        {"backend": "toy", "gain": 2},
    ],
)
def test_a_plug_in_s_keys_reach_the_gateway_s_config(model):
    result = helm("template", CHART, "--kube-version", "1.34.0", values={"gateway": {"models": {"m": model}}})
    config = one(filter(None, yaml.safe_load_all(result.stdout)), "ConfigMap", "gateway")["data"]["gateway.yaml"]
    assert yaml.safe_load(config)["models"] == {"m": model}


def test_a_study_reaches_the_job_as_a_file():
    study = {"intended_use": "Triage", "sites": ["North"]}
    values = LEAST | {"evaluations": {"e": EVALUATION | {"study": study}}}
    result = helm("template", CHART, "--kube-version", "1.34.0", values=values)
    pod = one(filter(None, yaml.safe_load_all(result.stdout)), "Job")["spec"]["template"]
    assert yaml.safe_load(pod["metadata"]["annotations"]["cxrgate/study"]) == study
    assert "--study=/etc/cxrgate/study/study.yaml" in pod["spec"]["containers"][0]["args"]


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"gatway": {}}, "gatway"),
        ({"gateway": {"models": {"m": {"endpoint": "http://m/v1", "api_key": "sk-1"}}}}, "api_key"),
        ({"gateway": {"models": {"m": {"endpoint": "http://m/v1", "timeout": 3}}}}, "timeout"),
        ({"gateway": {"models": {"m": {"endpoint": "toy://m", "api_key": "sk-1"}}}}, "api_key"),
        ({"gateway": {"models": {"m": {"model": "m"}}}}, "needs an endpoint"),
        ({"gateway": {"tls": {"clientSecret": "client"}}}, "the gateway's own certificate"),
        ({"gateway": {"autoscaling": {"enabled": True, "minReplicas": 9}}}, "above maxReplicas"),
        ({"evaluations": {"e": EVALUATION | {"shard": 2}}}, "shard"),
        ({"evaluations": {"e": EVALUATION | {"shards": 2}}}, "ReadWriteMany"),
        ({"evaluations": {"e": EVALUATION | {"model": "other"}}}, "not in gateway.models"),
        ({"evaluations": {"e": EVALUATION | {"baseline": "old"}}}, "policy"),
        ({"evaluations": {"e": EVALUATION | {"policy": ""}}}, "policy"),
        ({"evaluations": {"e": EVALUATION | {"policy": {}}}}, "policy"),
        ({"evaluations": {"e": EVALUATION}, "data": {}}, "data.existingClaim"),
        ({"evaluations": {"e": {"args": ["classify", "a"]}}}, "needs a model"),
        ({"evaluations": {"e": EVALUATION | {"policy": "p", "monitor": {"reference": "r"}}}}, "one verdict"),
        ({"evaluations": {"Nightly_1": EVALUATION}}, "Nightly_1"),
    ],
)
def test_a_mistake_in_the_values_is_refused_by_name(values, said):
    result = helm("template", CHART, "--kube-version", "1.34.0", values=LEAST | values, check=False)
    assert result.returncode
    assert said in result.stderr


def test_numbers_and_odd_text_reach_the_command_as_they_were_written():
    arguments = ["classify", "/data/a: b #1.csv", "--limit", 2000000, "--extra-body", '{"top_p": 0.9}']
    resources = rendered(values=LEAST | {"evaluations": {"e": EVALUATION | {"args": arguments}}})
    given = one(resources, "Job")["spec"]["template"]["spec"]["containers"][0]["args"]
    assert given[given.index("--") + 1 :] == [str(argument) for argument in arguments]


def test_without_helm_a_job_is_named_after_all_that_it_tests_and_nothing_else():
    models = {"m": {"endpoint": "http://m/v1"}, "judge": {"endpoint": "http://j/v1"}}
    models["other"] = {"endpoint": "http://o/v1", "api_key": {"env": "KEY"}}
    judged = EVALUATION | {"args": ["reports", "/data", "--judge=judge"], "policy": "p", "baseline": "base"}
    evaluations = {"e": judged, "base": EVALUATION, "night": EVALUATION | {"schedule": "@daily"}}

    def job(setting):
        resources = rendered(
            "--set", setting, values=LEAST | {"gateway": {"models": models}, "evaluations": evaluations}
        )
        (found,) = [each for each in resources if each["metadata"]["name"].startswith("r-cxrgate-e-")]
        return found["metadata"]["name"], found["spec"]

    first = job("enabled=true")
    unrelated = ["evaluations.night.schedule=@weekly", "gateway.models.other.endpoint=http://x/v1"]
    unrelated += ["gateway.env[0].name=KEY", "gateway.replicas=3", "gateway.models.m.max_concurrency=2"]
    assert job(",".join(unrelated)) == first
    changes = [f"gateway.models.{name}.endpoint=http://x/v1" for name in ("m", "judge")]
    changes += ["image.tag=next", "evaluations.e.version=2", "evaluations.base.version=2"]
    assert first[0] not in {job(change)[0] for change in changes}
    assert "--declared-version=2" in job("evaluations.e.version=2")[1]["template"]["spec"]["containers"][0]["args"]


def test_a_parent_chart_switches_it_on_clears_the_ids_and_labels_everything(tmp_path):
    shutil.copytree(CHART, tmp_path / "charts" / "cxrgate")
    dependency = {"name": "cxrgate", "version": "*", "condition": "cxrgate.enabled"}
    (tmp_path / "Chart.yaml").write_text(
        json.dumps({"apiVersion": "v2", "name": "site", "version": "1.0.0", "dependencies": [dependency]})
    )
    values = yaml.safe_load((CHART / "ci" / "production-values.yaml").read_text())
    values |= {"enabled": True, "podSecurityContext": dict.fromkeys(["runAsUser", "runAsGroup", "fsGroup"])}
    (tmp_path / "values.yaml").write_text(json.dumps({"cxrgate": values}))
    text = helm("template", tmp_path, "--kube-version", "1.34.0").stdout
    resources = list(filter(None, yaml.safe_load_all(text)))
    assert "10001" not in text
    assert {each["metadata"]["labels"]["team"] for each in resources} == {"radiology"}
    assert all(rule["to"] for each in resources for rule in each.get("spec", {}).get("egress", ()))
    assert len(one(resources, "Pod")["spec"]["containers"]) == 1
    ids = one(rendered(), "Deployment")["spec"]["template"]["spec"]["securityContext"]
    assert (ids["runAsUser"], ids["runAsGroup"], ids["fsGroup"]) == (10001, 10001, 10001)


def test_under_an_autoscaler_the_rate_limit_is_divided_by_the_most_replicas(tmp_path):
    resources = example("autoscaling")
    assert config_of(resources, tmp_path).replicas == one(resources, "HorizontalPodAutoscaler")["spec"]["maxReplicas"]
    assert "replicas" not in one(resources, "Deployment")["spec"]


def test_an_evaluation_gets_the_credentials_of_a_pacs_and_a_way_to_it_and_the_gateway_does_not():
    resources = example("pacs")
    pod = one(resources, "Job")["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    token = next(each["value"] for each in container["env"] if each["name"] == "CXRGATE_PACS_TOKEN_FILE")
    (mount,) = [each["name"] for each in container["volumeMounts"] if token == f"{each['mountPath']}/token"]
    volumes = {each["name"]: each for each in pod["volumes"]}
    assert volumes.keys() == {each["name"] for each in container["volumeMounts"]}
    assert (volumes[mount]["secret"], container["envFrom"]) == ({"secretName": "pacs"}, [{"secretRef": {"name": "s3"}}])
    assert [name for name, each in volumes.items() if "persistentVolumeClaim" in each] == ["results"]
    egress = one(resources, "NetworkPolicy", "evaluator")["spec"]["egress"]
    assert egress[-1] == {"ports": [{"port": 443, "protocol": "TCP"}], "to": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]}
    assert "pacs" not in json.dumps(one(resources, "Deployment", "gateway")).lower()


def admits(resources, direction, pod, peer, port):
    """Whether the NetworkPolicies let a pod with these labels talk to a pod of its namespace."""

    def selects(selector, labels):
        return selector["matchLabels"].items() <= labels.items()

    policies = [each["spec"] for each in resources if each["kind"] == "NetworkPolicy"]
    binding = [p for p in policies if selects(p["podSelector"], pod) and direction.title() in p["policyTypes"]]
    return not binding or any(
        port in [each["port"] for each in rule["ports"]] and selects(other["podSelector"], peer)
        for policy in binding
        for rule in policy.get(direction, ())
        for other in rule.get("from" if direction == "ingress" else "to", ())
        if "podSelector" in other
    )


def test_the_network_policies_allow_each_hop_in_the_commands_and_no_other(tmp_path):
    values = {"triton": {"enabled": True}, "data": {"existingClaim": "data"}}
    resources = example("network", values=values | {"evaluations": {"e": EVALUATION | {"model": "baseline"}}})
    job, test = one(resources, "Job")["spec"]["template"], one(resources, "Pod")
    labels = {"job": job["metadata"]["labels"], "test": test["metadata"]["labels"], "stranger": {}}
    for name in ("gateway", "triton"):
        labels[name] = one(resources, "Deployment", name)["spec"]["template"]["metadata"]["labels"]
        assert one(resources, "Service", name)["spec"]["selector"].items() <= labels[name].items()
    config = config_of(resources, tmp_path)
    gateway, triton = (int(text.rpartition(":")[2]) for text in (config.listen, config.models["baseline"].endpoint))
    assert f"--gateway=r-cxrgate-gateway.default.svc:{gateway}" in job["spec"]["containers"][0]["args"]
    hops = {
        (source, target, port)
        for source in labels
        for target in labels
        for port in (gateway, triton)
        if source != target or source != "stranger"
        if admits(resources, "egress", labels[source], labels[target], port)
        and admits(resources, "ingress", labels[target], labels[source], port)
    }
    expected = {("job", "gateway", gateway), ("test", "gateway", gateway), ("gateway", "triton", triton)}
    # Triton may fetch weights from anywhere.
    assert hops == expected | {("triton", "stranger", gateway), ("triton", "stranger", triton)}


def test_real_triton_starts_with_the_rendered_arguments_and_answers_the_probes(tmp_path):
    (container,) = one(example("monitoring"), "Deployment", "triton")["spec"]["template"]["spec"]["containers"]
    flags = [flag.replace("/opt/cxrgate/triton_models", str(TRITON_MODELS)) for flag in container["args"][1:]]
    port = free_port()
    flags += ["--allow-http=true", "--http-address=127.0.0.1", f"--http-port={port}"]
    with serve_triton(tmp_path / "log", [], flags=flags) as triton:
        eventually(lambda: "Started HTTPService" in triton.log.read_text())
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            url = f"http://127.0.0.1:{port}{container[probe]['httpGet']['path']}"
            assert httpx.get(url, trust_env=False).status_code == 200
        with triton.client() as client:
            assert client.is_model_ready("baseline")
            assert client.is_model_ready("lung_baseline")
