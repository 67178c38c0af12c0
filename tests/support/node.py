"""Stands in for a kubelet: it runs a namespace's pods as local processes, and reports how they end.

Commands, environment and files come from the pods that the real controllers made. Three things are translated:
a mount is a folder, 0.0.0.0 is the pod's own loopback address, and a headless Service is a list of those addresses.
"""

import base64
import os
import re
import secrets
import signal
import subprocess
import sys
import threading
from pathlib import Path

from support.cluster import eventually


def _field(pod, source):
    kind, key = re.fullmatch(r"metadata\.(\w+)\['(.+)'\]", source["fieldRef"]["fieldPath"]).groups()
    return pod["metadata"][kind][key]


class LocalPod:
    def __init__(self, node, pod, address):
        self.node, self.pod, self.address = node, pod, address
        self.name, self.labels = pod["metadata"]["name"], pod["metadata"]["labels"]
        (self.container,) = pod["spec"]["containers"]
        self.folder = node.folder / "pods" / pod["metadata"]["uid"]
        self.folder.mkdir(parents=True)
        volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
        self.mounts = {m["mountPath"]: self._folder(volumes[m["name"]], m) for m in self.container["volumeMounts"]}
        for mount in self.container["volumeMounts"]:
            for name, text in self._files(volumes[mount["name"]]).items():
                (self.mounts[mount["mountPath"]] / name).write_text(text)
        self.variables = {variable["name"]: self._value(variable) for variable in self.container.get("env", ())}
        self.reported, self.signalled = None, False
        with (self.folder / "log").open("w") as log:
            command = self.container["command"] + self.container.get("args", [])
            self.process = self.start(command, stdout=log, stderr=subprocess.STDOUT)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def start(self, command, **options):
        words = [re.sub(r"\$\((\w+)\)", lambda found: self.variables[found[1]], word) for word in command]
        tmp = str(self.mounts["/tmp"])
        environment = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin", "HOME": tmp, "TMPDIR": tmp}
        environment |= {name: os.environ[name] for name in os.environ.keys() & {"PYTHONPATH"}}
        return subprocess.Popen(
            [self._translated(word) for word in words],
            env=environment | self.variables,
            cwd=self.mounts[self.container.get("workingDir", "/tmp")],
            process_group=0,
            **options,
        )

    def _translated(self, text):
        mounts = "|".join(path for path in self.mounts if path != "/tmp")
        text = re.sub(rf"(?<![^\s=])({mounts})(?=/|$)", lambda found: str(self.mounts[found[1]]), text)
        text = re.sub(rf"([\w-]+)\.{self.node.namespace.name}\.svc:(\d+)", self.node.resolve, text)
        return text.replace("0.0.0.0", self.address)

    def _folder(self, volume, mount):
        claim = volume.get("persistentVolumeClaim")
        folder = self.node.claim(claim["claimName"]) if claim else self.folder / volume["name"]
        (folder := folder / mount.get("subPath", "")).mkdir(parents=True, exist_ok=True)
        return folder

    def _files(self, volume):
        if "configMap" in volume:
            data = self.node.namespace.get(f"configmaps/{volume['configMap']['name']}")["data"]
            return {name: self._translated(text) for name, text in data.items()}
        if "downwardAPI" in volume:
            return {item["path"]: _field(self.pod, item) for item in volume["downwardAPI"]["items"]}
        if "projected" in volume:
            return {name: text for part in volume["projected"]["sources"] for name, text in self._files(part).items()}
        if source := volume.get("secret"):
            data = self.node.secret(source.get("secretName") or source["name"])
            return {item["path"]: data[item["key"]] for item in source["items"]} if "items" in source else data
        return {}

    def _value(self, variable):
        source = variable.get("valueFrom", {})
        if secret := source.get("secretKeyRef"):
            return self.node.secret(secret["name"])[secret["key"]]
        return _field(self.pod, source) if source else variable["value"]


class Node:
    def __init__(self, namespace, folder, gateways):
        self.namespace, self.folder, self.pods = namespace, folder, {}
        self._subnet = f"127.{1 + secrets.randbelow(250)}.{secrets.randbelow(250)}"
        self.addresses = [f"{self._subnet}.{number}" for number in range(1, gateways + 1)]
        self._over, self._fault = threading.Event(), None
        self._thread = threading.Thread(target=self._work)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._over.set()
        self._thread.join()
        for local in self.pods.values():
            self.kill(local)
            print(f"--- {local.name}", *local.log.splitlines()[-25:], sep="\n")

    def claim(self, name):
        return self.folder / "claims" / name

    def secret(self, name):
        data = self.namespace.get(f"secrets/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def resolve(self, found):
        service = self.namespace.get(f"services/{found[1]}")["spec"]
        assert service["clusterIP"] == "None"
        return ",".join(f"{address}:{found[2]}" for address in self.addresses)

    def running(self, component):
        """Oldest first."""
        pods = [local for local in list(self.pods.values()) if local.process.poll() is None]
        return [local for local in pods if local.labels["app.kubernetes.io/component"] == component]

    def wait(self, look, seconds=240):
        def look_or_fail():
            if self._fault:
                raise self._fault
            return look()

        return eventually(look_or_fail, seconds)

    def kill(self, local):
        """As the kernel does to a container that is out of memory."""
        if local.process.poll() is None:
            os.killpg(local.process.pid, signal.SIGKILL)
        local.process.wait()

    def _work(self):
        try:
            while not self._over.wait(0.2):
                for pod in self.namespace.list("pods"):
                    self._tend(pod)
        except Exception as error:
            self._fault = error

    def _tend(self, pod):
        metadata, api = pod["metadata"], self.namespace.api
        url, deleted = self.namespace.url(f"pods/{metadata['name']}"), "deletionTimestamp" in metadata
        local = self.pods.get(metadata["uid"])
        if local is None:
            serves = "ports" in pod["spec"]["containers"][0]
            taken = {each.address for each in self.running("gateway")}
            free = [address for address in self.addresses if address not in taken] if serves else [f"{self._subnet}.99"]
            binding = {"metadata": {"name": metadata["name"]}, "target": {"name": "local"}}
            if free and not deleted and api.post(f"{url}/binding", json=binding).is_success:
                self.pods[metadata["uid"]] = LocalPod(self, pod, free[0])
            return
        if deleted and not local.signalled:
            local.signalled = True
            local.process.terminate()
        status = self._status(local, deleted)
        if status != local.reported:
            local.reported = status
            headers = {"content-type": "application/strategic-merge-patch+json"}
            response = api.patch(f"{url}/status", json={"status": status}, headers=headers)
            assert response.is_success or response.status_code == 404, response.text
        if deleted and local.process.poll() is not None and status["phase"] != "Running":
            api.delete(url, params={"gracePeriodSeconds": 0})

    def _status(self, local, deleted):
        code = local.process.poll()
        # A server that is killed stays down, as in a crash loop.
        if code is None or (local.pod["spec"]["restartPolicy"] == "Always" and not deleted):
            ready = code is None and ("readinessProbe" not in local.container or '"listening"' in local.log)
            return {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]}
        # Having ended long ago, it is replaced without the Job controller's back-off.
        ended = {"exitCode": code if code >= 0 else 128 - code, "finishedAt": "2000-01-01T00:00:00Z"}
        container = {"name": local.container["name"], "image": local.container["image"], "state": {"terminated": ended}}
        return {
            "phase": "Failed" if code else "Succeeded",
            "conditions": [{"type": "Ready", "status": "False"}],
            "containerStatuses": [container],
        }
