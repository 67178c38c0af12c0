"""Real pods, on the node of scripts/with_node.sh. This process is in that node's network, which has no way out."""

import json
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from cluster.releases import Release, for_pods
from support.bundles import Bundle
from support.cluster import control_plane, eventually, tool

COREFILE = """.:53 {
    kubernetes cluster.local {
        kubeconfig kubeconfig
        ttl 1
    }
    template ANY ANY invalid {
        rcode NXDOMAIN
    }
}
"""


def start_dns(node, api, relay):
    """CoreDNS is a pod of kube-system, as the chart's NetworkPolicies expect."""
    (folder := node / "volumes" / "dns").mkdir()
    for file in (tool("coredns"), node / "ca.pem"):
        shutil.copy(file, folder)
    config = json.loads((node / "kubeconfig").read_text())
    config["clusters"][0]["cluster"] |= {"server": relay.replace("http:", "https:"), "tls-server-name": "127.0.0.1"}
    (folder / "kubeconfig").write_text(json.dumps(config))
    (folder / "Corefile").write_text(COREFILE)
    container = {"name": "coredns", "image": "localhost/pause:test", "command": ["./coredns"], "workingDir": "/dns"}
    container["volumeMounts"] = [{"name": "dns", "mountPath": "/dns"}]
    spec = {"containers": [container], "volumes": [{"name": "dns", "hostPath": {"path": str(folder)}}]}
    pod = {"metadata": {"name": "coredns"}, "spec": spec | {"automountServiceAccountToken": False}}
    pods = "api/v1/namespaces/kube-system/pods"
    eventually(lambda: api.get("api/v1/namespaces/kube-system/serviceaccounts/default").is_success)
    api.post(pods, json=pod).raise_for_status()
    address = eventually(lambda: api.get(f"{pods}/coredns").json()["status"].get("podIP"))
    assert [address] == yaml.safe_load((node / "kubelet.yaml").read_text())["clusterDNS"]


@pytest.fixture(scope="session")
def node():
    if "CXRGATE_NODE" not in os.environ:
        pytest.skip("`make test-cluster` starts the node")
    return Path(os.environ["CXRGATE_NODE"])


@pytest.fixture(scope="session")
def new_namespace(node, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with ExitStack() as stack:
        make = stack.enter_context(control_plane(folder, for_a_node=True))
        for name in ("ca.pem", "kubeconfig"):
            (node / name).write_bytes((folder / name).read_bytes())
        api = make().api
        eventually(lambda: [each for each in api.get("api/v1/nodes").json()["items"] if not each["spec"].get("taints")])
        start_dns(node, api, stack.enter_context(for_pods(api.base_url.port)))
        yield make


@pytest.fixture
def release(new_namespace, node, tmp_path):
    release = Release(new_namespace(), node, tmp_path)
    yield release
    print(release.shell("kubectl get pods,jobs; kubectl get events --field-selector type=Warning"))
    for pod in release.namespace.list("pods"):
        name = pod["metadata"]["name"]
        print(f"--- {name}", *release.log(name).splitlines()[-15:], sep="\n")
    release.shell("kubectl delete cronjobs,jobs,deployments --all --wait=false; kubectl delete pods --all --now")


@pytest.fixture
def bundle(release):
    return Bundle(release.claim("data"), paths=("revision_free",), copies=12)
