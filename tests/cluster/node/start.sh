# shellcheck shell=sh
# The first process of the node that scripts/with_node.sh makes. It starts in the node's folder.
set -eu
hostname node
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir /sys/fs/cgroup/node
echo 1 >/sys/fs/cgroup/node/cgroup.procs
for folder in /run /opt /usr/libexec; do mount -t tmpfs private $folder; done
mount --bind lib /var/lib
mount --bind log /var/log
mount --bind /dev/null /dev/kmsg
mount --make-rshared /

ip link set lo up
ip link add node type veth peer name unused
ip address add 10.200.0.1/32 dev node
ip link set node up
ip link set unused up
echo 1 >/proc/sys/net/ipv4/ip_forward

containerd --config containerd.toml >log/containerd.log 2>&1 &
until ctr version >/dev/null 2>&1; do sleep 0.2; done
ctr -n k8s.io images import - <&3
ctr -n k8s.io images import - <&4
ctr -n k8s.io images tag --force localhost/cxrgate:test localhost/cxrgate:next
touch ready

while true; do
    until [ -e kubeconfig ]; do sleep 0.2; done
    kubelet --config kubelet.yaml --kubeconfig kubeconfig --node-ip 10.200.0.1 >>log/kubelet.log 2>&1 || sleep 1
done
