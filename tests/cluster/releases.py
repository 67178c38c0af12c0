"""One release of the chart in a namespace of its own, and what a platform gives it."""

import json
import os
import secrets
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress

from support.cluster import CHART, eventually, helm

ADDRESS = "10.200.0.1"
PATIENCE = 900
SMALL = {"requests": {"cpu": "10m", "memory": "64Mi"}}
BASE = {
    "image": {"repository": "localhost/cxrgate", "tag": "test", "pullPolicy": "Never"},
    "gateway": {"replicas": 1, "resources": SMALL},
    "evaluator": {"resources": SMALL},
}


def merged(first, second):
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return second
    return first | {key: merged(first.get(key), value) for key, value in second.items()}


@contextmanager
def for_pods(port):
    """Yields the URL at which pods reach a port on this process's loopback."""

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as inner:
                threading.Thread(target=copy, args=[self.request, inner], daemon=True).start()
                copy(inner, self.request)

    with socketserver.ThreadingTCPServer((ADDRESS, 0), Relay) as server:
        server.daemon_threads, server.block_on_close = True, False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{ADDRESS}:{server.server_address[1]}"
        finally:
            server.shutdown()


class Release:
    def __init__(self, namespace, node, folder):
        self.namespace, self.node, self.folder = namespace, node, folder

    def claim(self, name, kind="local"):
        """Gives its folder, which is the node's root's. A `local` volume gets fsGroup; a `hostPath` one does not."""
        folder = self.node / "volumes" / secrets.token_hex(4)
        folder.mkdir()
        os.chown(folder, *[self.node.stat().st_uid] * 2)
        here = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["node"]}]}
        shared = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
        volume = {"capacity": {"storage": "1Gi"}, kind: {"path": str(folder)}, **shared}
        volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": [here]}}
        body = {"metadata": {"name": folder.name}, "spec": volume}
        self.namespace.api.post("api/v1/persistentvolumes", json=body).raise_for_status()
        claim = {"volumeName": folder.name, "resources": {"requests": {"storage": "1Gi"}}, **shared}
        self.namespace.create("persistentvolumeclaims", {"metadata": {"name": name}, "spec": claim})
        return folder

    def on_the_node(self, *command):
        subprocess.run(
            ["nsenter", "--user", "--mount", "--target", os.environ["CXRGATE_NODE_PID"], *command], check=True
        )

    def shell(self, script, timeout=PATIENCE):
        kubectl = f'kubectl() {{ command kubectl -n {self.namespace.name} "$@"; }}\n'
        return self.namespace.shell(kubectl + script, self.folder, timeout)

    def upgrade(self, values):
        """Gives the notes."""
        return self.namespace.helm("upgrade", "--install", "r", CHART, values=merged(BASE, values)).stdout

    def apply(self, values, edit=lambda text: text):
        """As Argo CD does, but that it prunes nothing."""
        options = ["--namespace", self.namespace.name, "--kube-version", "1.34.0", "--no-hooks"]
        text = helm("template", "r", CHART, *options, values=merged(BASE, values)).stdout
        (self.folder / "release.yaml").write_text(edit(text))
        self.shell("kubectl apply -f release.yaml")

    def job(self, evaluation):
        return self.namespace.get("configmaps/r-cxrgate-jobs")["data"][evaluation]

    def run(self, job):
        return f"{job}-{self.namespace.get(f'jobs/{job}')['metadata']['uid'][:8]}"

    def pods(self, job):
        pods = self.namespace.list("pods")
        return [pod for pod in pods if pod["metadata"].get("labels", {}).get("batch.kubernetes.io/job-name") == job]

    def log(self, pod):
        return self.namespace.api.get(self.namespace.url(f"pods/{pod}/log")).text

    def logs(self, job):
        return "".join(self.log(pod["metadata"]["name"]) for pod in self.pods(job))

    def exit_codes(self, job):
        return {pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] for pod in self.pods(job)}

    def wait(self, look):
        return eventually(look, PATIENCE, pause=1)

    def ending(self, job):
        """`Complete`, or the reason and message of its failure."""

        def look():
            conditions = self.namespace.get(f"jobs/{job}")["status"].get("conditions", ())
            return [each for each in conditions if each["type"] in ("Complete", "Failed")]

        (end,) = self.wait(look)
        return "Complete" if end["type"] == "Complete" else json.dumps([end["reason"], end["message"]])
