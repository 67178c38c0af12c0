"""A real Kubernetes control plane on loopback: etcd, the API server and the controllers of workloads."""

import json
import os
import secrets
import shutil
import ssl
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import httpx
import trustme
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from support.servers import ROOT, free_port, require

CHART = ROOT / "helm" / "cxrgate"
PATH = os.pathsep.join([os.environ["PATH"], str(ROOT / ".tools/conda/bin"), str(ROOT / ".tools/hadolint/bin")])
_GROUPS = {"jobs": "apis/batch/v1", "cronjobs": "apis/batch/v1", "deployments": "apis/apps/v1"}
_GROUPS["networkpolicies"] = "apis/networking.k8s.io/v1"
_CONTROLLERS = "job,cronjob,deployment,replicaset,garbagecollector,serviceaccount"
_NODE_CONTROLLERS = ",endpointslice,persistentvolume-binder,nodelifecycle"


def tool(name):
    return shutil.which(name, path=PATH) or require(ROOT / ".tools/conda/bin" / name, "run scripts/install_tools.sh")


def eventually(look, seconds=180, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return found


def helm(*arguments, values=None, environment=None, check=True):
    """`values` is a dict, given as a values file."""
    result = subprocess.run(
        [tool("helm"), *map(str, arguments), *(["--values", "-"] if values else [])],
        input=json.dumps(values),
        env=environment or os.environ | {"KUBECONFIG": os.devnull},
        capture_output=True,
        text=True,
    )
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def rendered(*arguments, release="r", values=None):
    text = helm("template", release, CHART, "--kube-version", "1.34.0", *arguments, values=values).stdout
    return [resource for resource in yaml.safe_load_all(text) if resource]


class Namespace:
    """It enforces the restricted Pod Security profile."""

    def __init__(self, api, environment):
        self.name, self.api, self.environment = f"n{secrets.token_hex(4)}", api, environment
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        api.post("api/v1/namespaces", json={"metadata": {"name": self.name, "labels": labels}}).raise_for_status()
        eventually(lambda: self.list("serviceaccounts"))

    def url(self, path):
        return f"{_GROUPS.get(path.split('/')[0], 'api/v1')}/namespaces/{self.name}/{path}"

    def get(self, path):
        return self.api.get(self.url(path)).raise_for_status().json()

    def list(self, kind, component=None):
        items = self.get(kind)["items"]
        label = "app.kubernetes.io/component"
        return [item for item in items if component in (None, item["metadata"].get("labels", {}).get(label))]

    def create(self, path, body):
        return self.api.post(self.url(path), json=body).raise_for_status().json()

    def add_monitoring_kinds(self):
        """The Prometheus operator's, with any fields."""
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
        for kind in ("ServiceMonitor", "PrometheusRule"):
            names = {"kind": kind, "plural": f"{kind.lower()}s"}
            spec = {"group": "monitoring.coreos.com", "scope": "Namespaced", "names": names, "versions": versions}
            body = {"metadata": {"name": f"{names['plural']}.{spec['group']}"}, "spec": spec}
            self.api.post("apis/apiextensions.k8s.io/v1/customresourcedefinitions", json=body).raise_for_status()

    def helm(self, *arguments, **options):
        return helm(*arguments, "--namespace", self.name, environment=self.environment, **options)

    def shell(self, script, folder, timeout=180):
        result = subprocess.run(
            ["sh", "-ec", script], env=self.environment, cwd=folder, capture_output=True, text=True, timeout=timeout
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout


@contextmanager
def running(folder, name, *flags):
    with (folder / f"{name}.log").open("w") as log:
        process = subprocess.Popen([tool(name), *flags], cwd=folder, stdout=log, stderr=subprocess.STDOUT)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def _write_credentials(folder, server, token):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    (folder / "accounts.pem").write_bytes(rsa.generate_private_key(65537, 2048).private_bytes(*form))
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    config = {
        "clusters": [{"name": "test", "cluster": {"server": server, "certificate-authority": "ca.pem"}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **config}))


@contextmanager
def control_plane(folder, *, for_a_node=False):
    """Yields a function that makes a new namespace."""
    port, token = free_port(), secrets.token_hex()
    server, etcd, peers = f"https://127.0.0.1:{port}", *(f"http://127.0.0.1:{free_port()}" for _ in range(2))
    _write_credentials(folder, server, token)
    etcd_flags = [f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}", f"--listen-peer-urls={peers}"]
    api_flags = f"""
        --etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
        --endpoint-reconciler-type=none --tls-cert-file=server.pem --tls-private-key-file=server.pem
        --token-auth-file=tokens.csv --anonymous-auth=false --service-account-issuer={server}
        --service-account-key-file=accounts.pem --service-account-signing-key-file=accounts.pem
        --service-cluster-ip-range=10.96.0.0/16 --disable-admission-plugins=RuntimeClass,StorageObjectInUseProtection"""
    api_flags += " --kubelet-preferred-address-types=InternalIP"
    client_flags = ["--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"]
    controllers = _CONTROLLERS + (_NODE_CONTROLLERS if for_a_node else "")
    with ExitStack() as stack:
        stack.enter_context(running(folder, "etcd", *etcd_flags, "--unsafe-no-fsync"))
        process = stack.enter_context(running(folder, "kube-apiserver", *api_flags.split()))
        trust, headers = ssl.create_default_context(cafile=folder / "ca.pem"), {"authorization": f"Bearer {token}"}
        api = httpx.Client(base_url=server, verify=trust, headers=headers, trust_env=False, timeout=60)
        stack.enter_context(api)

        def ready():
            assert process.poll() is None, (folder / "kube-apiserver.log").read_text()[-3000:]
            with suppress(httpx.TransportError):
                return api.get("readyz").is_success

        eventually(ready)
        stack.enter_context(running(folder, "kube-controller-manager", *client_flags, f"--controllers={controllers}"))
        if for_a_node:
            stack.enter_context(running(folder, "kube-scheduler", *client_flags))
        environment = {"PATH": PATH, "HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}
        yield lambda: Namespace(api, environment)
