#!/bin/sh
# Runs a command beside a Kubernetes node with the images of .tools/images. Needs root.
# The node has namespaces of its own, in which its root is an unused uid, and no route out. The command joins its
# network only. The kubelet starts when the command writes $CXRGATE_NODE/kubeconfig.
set -eu
cd "$(dirname "$0")/.."
[ "$(id -u)" = 0 ] || { echo "Run this as root, which the node's user namespace needs." >&2; exit 2; }
first_uid=300000
# containerd's store is kept there between runs.
node=${NODE_FOLDER:-/var/tmp/cxrgate-node}
rm -rf "$node/volumes" "$node/kubeconfig" "$node/ready" "$node/lib/kubelet" "$node/lib/cni" "$node/log"
mkdir -p "$node/bin" "$node/cni" "$node/volumes" "$node/lib" "$node/log"
cp -u .tools/containerd/usr/bin/containerd* .tools/containerd/usr/bin/ctr .tools/containerd/usr/sbin/runc \
    "$(PATH=$PATH:.tools/conda/bin command -v kubelet)" "$node/bin"
cp -u .tools/containerd/usr/lib/cni/ptp .tools/containerd/usr/lib/cni/host-local .tools/containerd/usr/lib/cni/loopback "$node/bin"
cp tests/cluster/node/* "$node"
mv "$node/pods.conflist" "$node/cni"
sed -i "s|NODE_FOLDER|$node|g" "$node/containerd.toml"
chown $first_uid:$first_uid "$node" "$node/volumes" "$node/lib" "$node/log"

cgroup=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET)/cxrgate-node-$$
mkdir "$cgroup"
chown -R $first_uid:$first_uid "$cgroup"
holder="" outer=""
stop() {
    # The kernel ends every process of a PID namespace with its first.
    for process in $outer $holder; do kill -KILL "$process" 2>/dev/null || true; done
    for _ in $(seq 60); do
        find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null && break
        sleep 0.5
    done
}
trap stop EXIT
trap 'exit 130' INT TERM

unshare --user sleep infinity &
holder=$!
until [ "$(readlink /proc/$holder/ns/user)" != "$(readlink /proc/$$/ns/user)" ]; do sleep 0.1; done
echo "0 $first_uid 65536" >/proc/$holder/uid_map
echo "0 $first_uid 65536" >/proc/$holder/gid_map
# The archives are passed open, since that uid may not be able to reach this folder.
# shellcheck disable=SC2016 # the inner shell expands its own arguments
sh -c 'echo $$ >"$1/cgroup.procs"; cd "$2"; shift 2; exec "$@"' sh "$cgroup" "$node" \
    nsenter --user --target $holder unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc \
    env -i PATH="$node/bin:/usr/sbin:/usr/bin:/sbin:/bin" sh start.sh \
    3<.tools/images/pause.tar 4<.tools/images/cxrgate.tar >"$node/log/start.log" 2>&1 &
outer=$!
until [ -e "$node/ready" ]; do
    kill -0 $outer 2>/dev/null || { cat "$node/log/start.log" >&2; exit 2; }
    sleep 0.5
done
CXRGATE_NODE=$node CXRGATE_NODE_PID=$outer nsenter --net --target $outer "$@"
