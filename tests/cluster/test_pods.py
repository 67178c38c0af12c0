"""A Job's status is the verdict on the deployed model, under Helm and under GitOps, on a volume and in S3."""

import json
import re
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import httpx

from cluster.models import GATED, POLICY, calls, model
from cluster.releases import SMALL, for_pods, merged
from support.bundles import Bundle, run_arguments
from support.cluster import running
from support.commands import cxrgate, query
from support.live_scores import write_live_scores
from support.servers import free_port
from support.stores import serve_seaweedfs


def test_under_helm_upgrades_and_a_rollback_keep_each_verdict_with_its_model(release, bundle):
    results = release.claim("results")
    with model(bundle.model()) as good, model(bundle.model({"detection": "Answer: 2"})) as bad:
        relative = GATED | {"baseline": "release", "policy": POLICY}
        values = {
            "gateway": {"models": {"m": good.config, "other": good.config}},
            "data": {"existingClaim": "data"},
            "results": {"existingClaim": "results"},
            "evaluations": {"release": GATED, "nightly": GATED | {"schedule": "0 0 1 1 *", "suspend": True}},
        }
        good.open.clear()
        release.upgrade(merged(values, {"evaluations": {"sibling": relative}}))
        first = release.run("r-cxrgate-release-1")
        release.wait(lambda: calls(good, "/comparison") == 12)
        release.wait(lambda: "Waiting for the evaluation release" in release.logs("r-cxrgate-sibling-1"))

        values["evaluations"]["nightly"]["schedule"] = "0 0 2 1 *"
        release.upgrade(merged(values, {"evaluations": {"sibling": relative}}))
        assert release.run(release.job("release")) == first
        good.open.set()
        assert [release.ending(release.job(name)) for name in ("release", "sibling")] == ["Complete"] * 2
        assert calls(good, "/detection") == 24
        assert json.loads((results / first / "verdict.json").read_text())[0]["verdict"] == "pass"
        assert f"The baseline is run {first}" in release.logs("r-cxrgate-sibling-1")

        # A finished evaluation is repeated, unless that is turned off.
        release.upgrade(merged(values, {"evaluator": {"repeatOnUpgrade": False}}))
        assert release.run(release.job("release")) == first
        stricter = {"evaluations": {"release": {"policy": POLICY.replace("0.6", "0.61")}}}
        good.open.clear()
        release.upgrade(merged(values, stricter))
        replaced = release.run("r-cxrgate-release-4")
        release.wait(lambda: calls(good, "/detection") == 36)
        assert (results / replaced / "shards").exists()

        notes = release.upgrade(merged(values, {"gateway": {"models": {"m": bad.config}}}))
        good.open.set()
        assert "exit code 1 " in release.ending("r-cxrgate-release-5")
        assert not (results / replaced / "shards").exists()
        failed = release.run("r-cxrgate-release-5")
        commands = [line for line in re.findall(r"^ {5}(\S.*)", notes, re.MULTILINE) if "delete pod" not in line]
        assert "detection_sensitivity" in release.shell("\n".join(commands))
        assert failed in (release.folder / "report.html").read_text()

        paid = len(good.requests)
        release.namespace.helm("rollback", "r", "3")
        assert release.ending("r-cxrgate-release-1") == "Complete"
        assert len(good.requests) == paid
        kept = release.shell(f"kubectl exec r-cxrgate-reader -- cat {failed}/logs/0.txt {failed}/verdict.json")
        assert f"Run {failed}: fail" in kept
        assert '"verdict": "fail"' in kept.replace('":"', '": "')

        good.reply = lambda body: f"Answer: {hash(json.dumps(body['messages']))}"
        said = release.namespace.helm("test", "r", "--logs").stdout
        assert ("Model m\n" in said, "Model other\n" in said) == (True, True)
        good.reply = bundle.model()
        good.requests.clear()
        release.upgrade(values)
        assert release.job("release") == "r-cxrgate-release-7"
        release.wait(lambda: calls(good, "/detection") == 12)

    assert release.namespace.get("pods/r-cxrgate-reader")["status"]["phase"] == "Running"
    release.namespace.helm("uninstall", "r")
    release.wait(lambda: not release.namespace.list("pods"))
    (loop,) = [line for line in commands if line.startswith("while")]
    release.shell(f"JOB=absent\n{loop}", timeout=60)


def test_under_gitops_a_change_starts_a_new_job_and_a_broken_volume_gives_no_pass(release, bundle):
    results = release.claim("results")
    release.claim("unwritable", "hostPath")
    excluded, exclusions = bundle.folder / "excluded.csv", f"case_id,reason\n{next(iter(bundle.cases))},blurred\n"
    excluded.write_text(exclusions)
    release.on_the_node("mount", "-t", "tmpfs", "-o", "size=200k,mode=777", "small", results)
    with model(bundle.model()) as good, model(bundle.model({"detection": "Answer: 2"})) as bad:
        mistyped = {"endpoint": "http://modle.invalid/v1"}
        values = {
            "gateway": {"models": {"m": mistyped}},
            "data": {"existingClaim": "data"},
            "results": {"existingClaim": "results"},
            "evaluations": {"release": GATED | {"args": [*GATED["args"], "--exclude=/data/excluded.csv"]}},
        }
        release.apply(values)
        first = release.job("release")
        release.wait(lambda: re.search("Waiting for the model m.*modle.invalid", release.logs(first)))

        waiting = release.run(first)
        values["evaluations"]["nightly"] = GATED | {"schedule": "0 0 1 1 *"}
        release.apply(values)
        assert release.run(release.job("release")) == waiting

        values["gateway"]["models"]["m"] = good.config
        release.apply(values)
        second = release.job("release")
        release.wait(lambda: "No space left on device" in release.logs(second))
        release.on_the_node("mount", "-o", "remount,size=200m", results)
        assert (release.ending(second), release.exit_codes(second)) == ("Complete", {75, 0})
        # The first Job still runs, and the new model must not answer it.
        assert "another configuration" in release.logs(first)
        assert calls(good, "/detection") == 11
        release.shell(f"kubectl delete job {first}")

        # The kernel answers a read of that file's first byte with EIO, as it does for a failing disk.
        excluded.unlink()
        excluded.symlink_to("/proc/self/mem")
        values = merged(values, {"gateway": {"tokens": {"existingSecret": "r-cxrgate-token"}}})
        values["gateway"]["models"]["m"] = bad.config
        release.apply(values)
        third = release.job("release")
        release.wait(lambda: "Input/output error" in release.logs(third))
        excluded.unlink()
        excluded.write_text(exclusions)
        assert "exit code 1 " in release.ending(third)
        assert (release.exit_codes(third), calls(bad, "/detection")) == ({75, 1}, 11)

        values["image"] = {"tag": "next"}
        release.apply(values)
        (pod,) = release.wait(lambda: release.pods(release.job("release")))
        assert pod["spec"]["containers"][0]["image"] == "localhost/cxrgate:next"
        release.shell(f"kubectl delete job {release.job('release')}")

        release.apply(merged(values, {"results": {"existingClaim": "unwritable"}}))
        assert "exit code 2 " in release.ending(release.job("release"))
        assert "chown 10001" in release.logs(release.job("release"))

        apart = {"evaluations": {"release": {"shards": 2}}, "evaluator": {"waitSeconds": 5}}
        shared = 'persistentVolumeClaim: {claimName: "results"}'
        release.wait(lambda: release.namespace.get("deployments/r-cxrgate-gateway")["status"].get("readyReplicas"))
        release.apply(merged(values, apart), lambda text: text.replace(shared, "emptyDir: {}"))
        job = release.job("release")
        release.wait(lambda: "do not share this volume" in release.logs(job))
        release.wait(lambda: release.namespace.get(f"jobs/{job}")["status"].get("failed"))
        assert release.namespace.get(f"jobs/{job}")["status"].get("completedIndexes", "0") == "0"


@contextmanager
def webhook(received):
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server, for_pods(server.server_port) as url:
        Thread(target=server.serve_forever, daemon=True).start()
        yield url
        server.shutdown()


@contextmanager
def prometheus(release, groups):
    """Yields a function that gives the alerts that fire or are pending. Its labels are a ServiceMonitor's."""
    (pod,) = release.namespace.list("pods", "verdicts")
    labels = {"namespace": release.namespace.name, "service": "r-cxrgate-verdicts"}
    scrape = {"job_name": "j", "static_configs": [{"targets": [f"{pod['status']['podIP']}:9464"], "labels": labels}]}
    config = {"global": {"scrape_interval": "2s", "evaluation_interval": "2s"}, "scrape_configs": [scrape]}
    (release.folder / "prometheus.yml").write_text(json.dumps(config | {"rule_files": ["rules.yml"]}))
    (release.folder / "rules.yml").write_text(json.dumps(groups))
    address = f"127.0.0.1:{free_port()}"

    def alerts():
        try:
            found = httpx.get(f"http://{address}/api/v1/alerts", trust_env=False).raise_for_status().json()
        except httpx.HTTPError:
            return None
        return {(each["labels"]["alertname"], each["labels"].get("evaluation")) for each in found["data"]["alerts"]}

    with running(release.folder, "prometheus", f"--web.listen-address={address}"):
        yield alerts


def test_three_shards_with_results_in_s3_give_one_runs_figures_with_alerts_and_retention(release, tmp_path):
    (data := tmp_path / "data").mkdir()
    bundle, received = Bundle(data, paths=("revision_free",), copies=24), []
    write_live_scores(data)
    with ExitStack() as stack:
        s3 = stack.enter_context(serve_seaweedfs(tmp_path / "s3"))
        endpoint = stack.enter_context(
            model(bundle.model({f"{case}/contour_evaluation": "Answer: 1" for case in list(bundle.cases)[:7]}))
        )
        s3.store("data", {str(path.relative_to(data)): path.read_bytes() for path in data.rglob("*") if path.is_file()})
        store = s3.environment | {"AWS_ENDPOINT_URL": stack.enter_context(for_pods(s3.port))}
        for name, secret in {"s3": store, "chat": {"url": stack.enter_context(webhook(received))}}.items():
            release.namespace.create("secrets", {"metadata": {"name": name}, "stringData": secret})
        release.namespace.create("serviceaccounts", {"metadata": {"name": "reader"}})
        priority = {"metadata": {"name": release.namespace.name}, "value": 1}
        release.namespace.api.post("apis/scheduling.k8s.io/v1/priorityclasses", json=priority).raise_for_status()
        release.namespace.add_monitoring_kinds()
        mount = {"name": "extra", "mountPath": "/extra"}
        prepare = {"name": "prepare", "image": "localhost/cxrgate:test", "volumeMounts": [mount]}
        (tmp_path / "excluded.csv").write_text(excluded := f"case_id,reason\n{next(iter(bundle.cases))},blurred\n")
        prepare["command"] = ["sh", "-c", f"printf '{excluded}' > /extra/excluded.csv"]
        never = {"schedule": "0 0 1 1 *"}

        def keys():
            found = s3.client().list_objects_v2(Bucket="cxr", Prefix="results/")["Contents"]
            return {each["Key"].removeprefix("results/") for each in found}

        def imported(name):
            return {
                "import": True,
                "args": ["classify", *(f"s3://cxr/data/{name}-{each}.csv" for each in ("list", "scores"))],
            }

        sharded = {"model": "m", "args": ["chexpercept", "s3://cxr/data", "--exclude=/extra/excluded.csv"], "shards": 3}
        sharded["policy"] = "require: [{metric: depth, at_least: 3.9}]"
        sharded["evaluator"] = {"extraVolumes": [{"name": "extra", "emptyDir": {}}], "extraVolumeMounts": [mount]}
        sharded["evaluator"]["initContainers"] = [prepare]
        values = {
            "commonLabels": {"team": "radiology"},
            "gateway": {"models": {"m": endpoint.config, "down": {"endpoint": "http://down.invalid/v1"}}},
            "results": {"url": "s3://cxr/results", "retention": {"days": 0.00001, **never}},
            "evaluator": {"envFrom": [{"secretRef": {"name": "s3"}}], "serviceAccountName": "reader"},
            "evaluations": {
                "release": sharded,
                "accepted": imported("accepted"),
                "live": imported("live") | never | {"monitor": {"reference": "accepted"}},
                "outage": {"model": "down", "args": ["chexpercept", "s3://cxr/data"]},
                "missed": imported("live") | never | {"overdueSeconds": 1},
            },
            "metrics": {"enabled": True},
            "prometheusRule": {"enabled": True},
            "webhook": {"existingSecret": "chat"},
        }
        values["evaluator"] |= {"priorityClassName": release.namespace.name, "jobAnnotations": {"ticket": "7"}}
        endpoint.open.clear()
        release.upgrade(values)
        release.shell("kubectl create job tonight --from=cronjob/r-cxrgate-live")
        job = release.job("release")
        release.wait(lambda: calls(endpoint, "/detection") == 23)
        release.wait(lambda: "shards/0.duckdb.journal" in "".join(keys()))
        (shard,) = [pod for pod in release.pods(job) if f"{job}-0-" in pod["metadata"]["name"]]
        assert (shard["spec"]["serviceAccountName"], shard["spec"]["priority"]) == ("reader", 1)
        assert shard["spec"]["containers"][0]["resources"]["requests"] == SMALL["requests"]
        assert shard["metadata"]["labels"]["team"] == "radiology"
        assert release.namespace.get(f"jobs/{job}")["metadata"]["annotations"]["ticket"] == "7"
        evicted = shard["metadata"]["name"]
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": evicted}}
        release.namespace.create(f"pods/{evicted}/eviction", eviction)
        release.wait(lambda: evicted not in {pod["metadata"]["name"] for pod in release.pods(job)})
        endpoint.open.set()
        assert "exit code 1 " in release.ending(job)
        assert calls(endpoint, "/detection") == 23
        assert "holds 0 of" not in release.logs(job)
        assert not release.namespace.list("persistentvolumeclaims")

        run = release.run(job)
        assert {f"{run}/{name}" for name in ("report.html", "verdict.json", "junit.xml")} <= keys()
        assert not [key for key in keys() if key.startswith(f"{run}/shards")]
        s3.client().download_file("cxr", f"results/{run}/cxrgate.duckdb", str(tmp_path / "merged.duckdb"))
        cxrgate(
            *run_arguments(bundle, endpoint, tmp_path / "one.duckdb", "--exclude", tmp_path / "excluded.csv"), status=0
        )
        figures = """
            SELECT metric, group_by, n, round(value, 9), round(low, 9), round(high, 9) FROM metrics
            WHERE metric NOT LIKE 'latency%' ORDER BY ALL"""
        assert query(tmp_path / "merged.duckdb", figures) == query(tmp_path / "one.duckdb", figures)

        assert release.ending(release.job("accepted")) == "Complete"
        assert f"{release.run(release.job('accepted'))}/report.html" in keys()
        assert "exit code 1 " in release.ending("tonight")
        verdicts = {each["evaluation"]: each["verdict"] for each in received}
        assert verdicts == {"release": "fail", "accepted": "pass", "live": "alarm"}
        rule = f"apis/monitoring.coreos.com/v1/namespaces/{release.namespace.name}/prometheusrules/r-cxrgate-verdicts"
        with prometheus(release, release.namespace.api.get(rule).json()["spec"]) as alerts:
            expected = {"GateFailed": "release", "DriftAlarm": "live", "Outage": "outage", "MissedRun": "missed"}
            release.wait(lambda: alerts() == {(f"Cxrgate{alert}", name) for alert, name in expected.items()})

        spared = {release.run(release.job("accepted")), release.run("tonight")}
        values["evaluations"] = {"live": values["evaluations"]["live"]}
        release.upgrade(values)
        release.wait(lambda: not release.pods("r-cxrgate-outage-1"))
        release.shell("kubectl create job tidy --from=cronjob/r-cxrgate-delete-old-runs")
        assert release.ending("tidy") == "Complete"
        assert {key.partition("/")[0] for key in keys()} == spared
