"""The chart under a parent chart, and whom its NetworkPolicies name for DNS. The node does not enforce them."""

import json
import shutil

from cluster.models import GATED, calls, model
from cluster.releases import ADDRESS, BASE, merged
from support.cluster import CHART

IDS = ("runAsUser", "runAsGroup", "fsGroup")


def write_parent(folder, values):
    shutil.copytree(CHART, folder / "charts" / "cxrgate")
    dependency = {"name": "cxrgate", "version": "*", "condition": "cxrgate.enabled"}
    chart = {"apiVersion": "v2", "name": "site", "version": "1.0.0", "dependencies": [dependency]}
    (folder / "Chart.yaml").write_text(json.dumps(chart))
    (folder / "values.yaml").write_text(json.dumps({"cxrgate": merged(BASE, values)}))
    return folder


def selected(api, path, selector):
    """What the API server finds for a label selector."""
    terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    for each in selector.get("matchExpressions", ()):
        terms.append(f"{each['key']} {each['operator'].lower()} ({','.join(each['values'])})")
    return api.get(path, params={"labelSelector": ",".join(terms)}).raise_for_status().json()["items"]


def dns_addresses(api, policy):
    """The addresses to which a policy opens a port of DNS."""
    addresses = set()
    for rule in policy["spec"]["egress"]:
        if "ports" in rule and not {53, 5353} & {each["port"] for each in rule["ports"]}:
            continue
        assert rule.get("to"), "a rule with no peer allows any address"
        for peer in rule["to"]:
            assert "ipBlock" not in peer
            for namespace in selected(api, "api/v1/namespaces", peer["namespaceSelector"]):
                pods = f"api/v1/namespaces/{namespace['metadata']['name']}/pods"
                addresses |= {pod["status"]["podIP"] for pod in selected(api, pods, peer.get("podSelector", {}))}
    return addresses


def test_a_subchart_runs_with_no_ids_opens_dns_to_the_dns_pod_alone_and_is_switched_off(release, bundle):
    namespace, results = release.namespace, release.claim("results")
    results.chmod(0o777)
    owners = results.stat().st_gid
    with model(bundle.model()) as good:
        to_the_model = {"to": [{"ipBlock": {"cidr": f"{ADDRESS}/32"}}]}
        to_the_model["ports"] = [{"port": int(good.config["endpoint"].rpartition(":")[2].removesuffix("/v1"))}]
        values = {
            "enabled": True,
            "podSecurityContext": dict.fromkeys(IDS),
            "gateway": {"models": {"m": good.config}},
            "data": {"existingClaim": "data"},
            "results": {"existingClaim": "results"},
            "evaluations": {"release": GATED},
            "networkPolicy": {"gatewayEgress": [to_the_model]},
        }
        parent = write_parent(release.folder / "site", values)
        good.open.clear()
        namespace.helm("install", "r", parent)
        release.wait(lambda: calls(good, "/comparison") == 12)

        for component in ("evaluator", "gateway"):
            policy = namespace.get(f"networkpolicies/r-cxrgate-{component}")
            (pod,) = selected(namespace.api, namespace.url("pods"), policy["spec"]["podSelector"])
            assert (pod["status"]["phase"], set(IDS) & pod["spec"]["securityContext"].keys()) == ("Running", set())
            resolver = release.shell(f"kubectl exec {pod['metadata']['name']} -- grep nameserver /etc/resolv.conf")
            assert "Egress" in policy["spec"]["policyTypes"]
            assert dns_addresses(namespace.api, policy) == {resolver.split()[1]}

        good.open.set()
        assert release.ending(release.job("release")) == "Complete"
        # With an fsGroup, the kubelet would have given the volume to that group.
        assert results.stat().st_gid == owners

    namespace.helm("upgrade", "r", parent, "--set", "cxrgate.enabled=false")
    release.wait(lambda: not namespace.list("pods"))
    assert not namespace.list("networkpolicies")
