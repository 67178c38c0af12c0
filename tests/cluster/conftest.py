"""Real pods, on the node of scripts/with_node.sh. This process is in that node's network, which has no way out."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from cluster.releases import ADDRESS, Release
from support.cluster import control_plane, eventually, running

COREFILE = f""".:53 {{
    bind {ADDRESS}
    kubernetes cluster.local {{
        kubeconfig kubeconfig
        ttl 1
    }}
    template ANY ANY invalid {{
        rcode NXDOMAIN
    }}
}}
"""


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
        (folder / "Corefile").write_text(COREFILE)
        stack.enter_context(running(folder, "coredns"))
        for name in ("ca.pem", "kubeconfig"):
            (node / name).write_bytes((folder / name).read_bytes())
        api = make().api
        eventually(lambda: [each for each in api.get("api/v1/nodes").json()["items"] if not each["spec"].get("taints")])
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
