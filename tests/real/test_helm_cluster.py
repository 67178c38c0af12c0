"""The chart on a real API server with the real controllers. Its pods run as local processes."""

import contextlib
import json
import re
import subprocess
import zlib

import grpc
import httpx
import pytest
import trustme
import yaml
from grpc_health.v1 import health_pb2, health_pb2_grpc

from real.test_conformance import assert_the_authors_figures, lines, scripted
from support.bundles import Bundle
from support.cluster import CHART, control_plane, eventually
from support.commands import query
from support.endpoint import ScriptedEndpoint
from support.node import Node


@pytest.fixture(scope="module")
def new_namespace(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as make:
        make().add_monitoring_kinds()
        yield make


@pytest.fixture
def namespace(new_namespace):
    return new_namespace()


def names(resources):
    return {resource["metadata"]["name"] for resource in resources}


def ending(node, job):
    """The Job's last condition, once it has ended."""
    conditions = lambda: node.namespace.get(f"jobs/{job}")["status"].get("conditions", ())  # noqa: E731
    return node.wait(lambda: [each for each in conditions() if each["type"] in ("Complete", "Failed")])[0]


def run_of(namespace, job):
    return f"{job}-{namespace.get(f'jobs/{job}')['metadata']['uid'][:8]}"


INSTALLED_BELOW = {f"{name}-values.yaml" for name in ("evaluation", "drift", "secrets", "shards")}


@pytest.mark.parametrize("file", [None, *sorted({path.name for path in (CHART / "ci").iterdir()} - INSTALLED_BELOW)])
def test_every_example_installs_and_its_pods_meet_the_restricted_profile(namespace, file):
    namespace.create("serviceaccounts", {"metadata": {"name": "bedrock"}})
    result = namespace.helm("install", "r", CHART, *(["--values", CHART / "ci" / file] if file else []))
    assert "warning" not in result.stderr.lower()
    workloads = namespace.list("deployments") + namespace.list("jobs")
    wanted = sum(each["spec"].get("replicas") or each["spec"]["parallelism"] for each in workloads)
    eventually(lambda: len(namespace.list("pods")) == wanted)


def test_the_namespace_would_refuse_a_pod_that_is_not_restricted(namespace):
    pod = {"metadata": {"name": "plain"}, "spec": {"containers": [{"name": "c", "image": "cxrgate"}]}}
    assert "violates PodSecurity" in namespace.api.post(namespace.url("pods"), json=pod).text


def test_an_upgrade_replaces_a_job_that_ended_or_changed_and_an_uninstall_keeps_only_the_results(namespace):
    values = ["--values", CHART / "ci" / "evaluation-values.yaml"]
    namespace.helm("install", "r", CHART, *values)
    token, first = namespace.get("secrets/r-cxrgate-token")["data"], run_of(namespace, "r-cxrgate-release-1")
    old = eventually(lambda: len(pods := names(namespace.list("pods", "gateway"))) == 2 and pods)

    def upgrade(setting):
        namespace.helm("upgrade", "r", CHART, *values, "--set", setting)
        return namespace.get("configmaps/r-cxrgate-jobs")["data"]["release"]

    assert run_of(namespace, upgrade("evaluator.deadlineSeconds=1")) == first
    eventually(lambda: namespace.get("jobs/r-cxrgate-release-1")["status"].get("conditions"))
    assert run_of(namespace, upgrade("evaluator.repeatOnUpgrade=false,evaluator.deadlineSeconds=1")) == first
    assert upgrade("evaluator.repeatOnUpgrade=true") == "r-cxrgate-release-4"
    upgrade("gateway.models.medgemma.model=next,image.tag=next")
    eventually(lambda: names(namespace.list("jobs")) == {"r-cxrgate-release-5"})
    # No new replica is ready, yet no old one is left to answer the new Job.
    eventually(lambda: not old & names(namespace.list("pods", "gateway")))
    assert namespace.get("secrets/r-cxrgate-token")["data"] == token

    namespace.helm("uninstall", "r")
    eventually(lambda: not any(namespace.list(kind) for kind in ("pods", "jobs", "deployments", "services", "secrets")))
    assert names(namespace.list("persistentvolumeclaims")) == {"r-cxrgate-results"}
    namespace.helm("install", "r", CHART, *values)
    assert run_of(namespace, "r-cxrgate-release-1") != first


def test_the_longest_names_still_make_pods(namespace):
    evaluation = {"model": "baseline", "args": ["classify", "labels.csv"]}
    evaluations = {"e" * 39 + "1": evaluation | {"shards": 11}, "e" * 39 + "2": evaluation}
    evaluations["e" * 39 + "3"] = evaluation | {"schedule": "@yearly"}
    claims = {"data": {"existingClaim": "data"}, "results": {"accessMode": "ReadWriteMany"}}
    values = {"triton": {"enabled": True}, "evaluations": evaluations, **claims}
    namespace.helm("install", "1." + "r" * 51, CHART, values=values)
    eventually(lambda: len(namespace.list("pods", "evaluator")) == 12)


def follow_the_notes(node, notes, folder):
    """Runs each command with the real kubectl, but those inside the reader, which needs a container runtime."""
    commands, said, kept = re.findall(r"^ {5}(\S.*)", notes, re.MULTILINE), "", []
    for command in commands:
        if re.match(r"\w+=", command):
            kept.append(command)
        elif inside := re.fullmatch(r"kubectl .* exec (\S+) -- (.*?)(?: > (\S+))?", command):
            words = node.namespace.shell("\n".join([*kept, f"printf '%s\\0' {inside[2]}"]), folder).split("\0")[:-1]
            (reader,) = [local for local in node.running("evaluator") if local.name == inside[1]]
            process = reader.start(words, stdout=subprocess.PIPE, text=True)
            output, _ = process.communicate()
            assert process.returncode == 0
            said += "" if inside[3] and (folder / inside[3]).write_text(output) else output
        else:
            said += node.namespace.shell("\n".join([*kept, command]), folder)
    return said


def test_three_shards_reach_the_authors_figures_though_a_gateway_and_two_pods_are_lost(namespace, shared, tmp_path):
    folder, log = shared / "conformance" / "chexpercept", tmp_path / "requests"
    policy = "require: [{metric: end_to_end, path: revision_required, stage: contour_revision, at_least: 0.8}]"
    evaluation = {"model": "scripted", "args": ["chexpercept", "/data/set", "--concurrency", 2], "policy": policy}
    with scripted(folder, log, "--delay", "0.25") as command, Node(namespace, tmp_path, gateways=2) as node:
        node.claim("data").mkdir(parents=True)
        (node.claim("data") / "set").symlink_to(folder)
        values = {
            "gateway": {"models": {"scripted": {"endpoint": command[command.index("--endpoint") + 1]}}},
            "data": {"existingClaim": "data"},
            "results": {"accessMode": "ReadWriteMany"},
            "evaluations": {"release": evaluation | {"shards": 3}},
        }
        notes = namespace.helm("install", "r", CHART, values=values).stdout

        def calls(gateway):
            with contextlib.suppress(httpx.TransportError):
                page = httpx.get(f"http://{gateway.address}:9464/metrics", trust_env=False).text
                return sum(map(float, re.findall(r"^cxrgate_\w*requests_total\S* (\S+)", page, re.MULTILINE)))

        node.wait(lambda: [(calls(each) or 0) >= 15 for each in node.running("gateway")] == [True, True])
        node.kill(node.running("gateway")[0])
        killed, evicted, _ = node.running("evaluator")
        node.kill(killed)
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": evicted.name}}
        namespace.create(f"pods/{evicted.name}/eviction", eviction)

        end = ending(node, "r-cxrgate-release-1")
        assert (end["type"], end["reason"]) == ("Failed", "PodFailurePolicy")
        codes = [local.process.poll() for local in node.pods.values() if "release" in local.name]
        assert sorted(codes) == [-9, 0, 0, 1, 143]
        assert namespace.get("jobs/r-cxrgate-release-1")["status"]["failed"] == 2  # the eviction is not counted
        said = follow_the_notes(node, notes, tmp_path)

    assert re.search(r"Failed: .* exit code 1 ", said)
    (reader,) = [local.pod["metadata"] for local in node.pods.values() if local.name.endswith("reader")]
    assert reader["ownerReferences"][0]["uid"] == namespace.get("configmaps/r-cxrgate-reader")["metadata"]["uid"]
    namespace.shell("JOB=absent\n" + re.search(r"while .*", notes)[0], tmp_path)
    assert "detection_sensitivity" in said
    run, db = run_of(namespace, "r-cxrgate-release-1"), node.claim("r-cxrgate-results") / "cxrgate.duckdb"
    assert run in (tmp_path / "report.html").read_text()
    assert_the_authors_figures(folder, db)
    assert lines(log).keys() == lines(folder / "expected" / "requests-implicit.jsonl").keys()
    assert query(db, "SELECT run, verdict, registered FROM stored_verdicts") == [
        {"run": run, "verdict": "fail", "registered": True}
    ]


def make_secrets(namespace, address):
    """Those that ci/secrets-values.yaml names. The gateway and its clients have an authority each."""

    def pair(authority, name):
        issued = authority.issue_cert(name)
        pems = {"tls.crt": issued.cert_chain_pems[0], "tls.key": issued.private_key_pem, "ca.crt": authority.cert_pem}
        return {key: pem.bytes().decode() for key, pem in pems.items()}

    for name, data in {
        "vendor": {"key": "vendor-key", "tenant": "north"},
        "gateway-tokens": {"evaluations": "first-token", "analysts": "second-token"},
        "gateway-tls": pair(trustme.CA(), address),
        "evaluator-tls": pair(trustme.CA(), "evaluator.example"),
    }.items():
        namespace.create("secrets", {"metadata": {"name": name}, "stringData": data})


def test_over_mutual_tls_a_release_passes_and_a_nightly_job_then_catches_drift(namespace, tmp_path):
    with ScriptedEndpoint() as endpoint, Node(namespace, tmp_path, gateways=1) as node:
        (node.claim("radiology") / "chexpercept").mkdir(parents=True)
        bundle = Bundle(node.claim("radiology") / "chexpercept", paths=("revision_free",), copies=12)
        endpoint.reply = bundle.model()
        make_secrets(namespace, node.addresses[0])
        values = yaml.safe_load((CHART / "ci" / "drift-values.yaml").read_text())
        values["gateway"] = {"replicas": 1, "models": {"vendor": {"endpoint": endpoint.url}}}
        for evaluation in values["evaluations"].values():
            evaluation["model"] = "vendor"
        values["evaluations"]["nightly"]["suspend"] = True
        secure = ["--values", CHART / "ci" / "secrets-values.yaml"]
        notes = namespace.helm("install", "r", CHART, *secure, values=values).stdout

        assert ending(node, "r-cxrgate-release-1")["type"] == "Complete"
        assert {(each["authorization"], each["x-tenant"]) for each in endpoint.headers} == {
            ("Bearer vendor-key", "north")
        }
        (gateway,) = node.running("gateway")
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            with grpc.insecure_channel(f"{gateway.address}:{gateway.container[probe]['grpc']['port']}") as channel:
                answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=30)
                assert answer.status == answer.SERVING

        endpoint.reply = bundle.model({"contour_evaluation": "Answer: 1"})
        namespace.shell(f"kubectl -n {namespace.name} create job tonight --from=cronjob/r-cxrgate-nightly", tmp_path)
        assert "exit code 1 " in ending(node, "tonight")["message"]
        choose = re.search(r"JOB=\$\(.*", notes)[0]
        assert namespace.shell(f"{choose}; echo $JOB", tmp_path) == "tonight\n"
        results = node.claim("radiology") / "cxrgate"
        (rule,) = json.loads((results / run_of(namespace, "tonight") / "verdict.json").read_text())
        assert (rule["verdict"], rule["baseline"]) == ("fail", run_of(namespace, "r-cxrgate-release-1"))

        endpoint.reply = lambda body: f"Answer: {zlib.crc32(json.dumps(body['messages']).encode())}"
        assert "Succeeded" in namespace.helm("test", "r").stdout
        namespace.helm("uninstall", "r")
        node.wait(lambda: "r-cxrgate-test" not in names(namespace.list("pods")))
