#!/bin/sh
# Builds the image with buildah, and runs the demo in it as its own user on a read-only root. Needs root.
# Arguments replace `demo`. Without BASE_IMAGE the base is made with debootstrap, so no image is pulled.
set -eu
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- demo
for tool in buildah debootstrap unshare chroot; do
    command -v $tool >/dev/null || { echo "$tool is missing: apt-get install buildah crun debootstrap" >&2; exit 2; }
done
[ "$(id -u)" = 0 ] || { echo "Run this as root, which debootstrap and chroot need." >&2; exit 2; }

# Outside the build context, and kept between runs for the sake of the base.
store=${IMAGE_STORE:-/var/tmp/cxrgate-image}
mkdir -p "$store"
export BUILDAH_ISOLATION=chroot
buildah() { command buildah --root "$store/images" --runroot "$store/run" --storage-driver vfs "$@"; }

make_base() {
    # shellcheck disable=SC2016 # apt fills in the field
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    base=$(buildah from scratch)
    # shellcheck disable=SC2086 # with no Debian source, debootstrap takes its own default
    debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates bookworm "$(buildah mount "$base")" \
        $mirror >"$store/debootstrap.log"
    buildah config --env PATH=/usr/sbin:/usr/bin:/sbin:/bin "$base"
    buildah commit --quiet --rm "$base" "$BASE_IMAGE"
}

pull=--pull=missing
if [ -z "${BASE_IMAGE:-}" ]; then
    BASE_IMAGE=localhost/cxrgate-base pull=--pull-never
    buildah inspect --type image "$BASE_IMAGE" >/dev/null 2>&1 || make_base
fi
# pip inside the build trusts the authorities that pip on this machine does.
printf '[global]\ncert = /etc/pip-ca.pem\n' >"$store/pip.conf"
buildah build "$pull" --build-arg BASE_IMAGE="$BASE_IMAGE" --tag localhost/cxrgate \
    ${PIP_CERT:+--volume "$PIP_CERT:/etc/pip-ca.pem:ro" --volume "$store/pip.conf:/etc/pip.conf:ro"} .

container=$(buildah from --pull-never localhost/cxrgate)
trap 'buildah rm "$container" >/dev/null; buildah rmi localhost/cxrgate >/dev/null' EXIT
root=$(buildah mount "$container")
setting() { buildah inspect --type image --format "$1" localhost/cxrgate; }
user=$(setting '{{.OCIv1.Config.User}}')
folder=$(setting '{{.OCIv1.Config.WorkingDir}}')
environment=$(setting '{{range .OCIv1.Config.Env}}{{.}} {{end}}')

# `buildah run` has no read-only root, so the mounts are made here, in a namespace that ends with the command.
inside() {
    # shellcheck disable=SC2016,SC2086 # the inner shell expands its own arguments; one word for each variable
    unshare --mount sh -euc '
        root=$1 user=$2 folder=$3; shift 3
        mount --bind "$root" "$root"
        mount -o remount,bind,ro "$root"
        mount -t tmpfs -o mode=1777 tmp "$root/tmp"
        mount -t tmpfs -o mode=1777 results "$root$folder"
        mount -t proc proc "$root/proc"
        mount --rbind /dev "$root/dev"
        exec chroot --userspec "$user" "$root" env --ignore-environment --chdir "$folder" "$@"
    ' sh "$root" "$user" "$folder" $environment "$@"
}

# shellcheck disable=SC2016 # expanded inside the image
inside sh -euc '
    fail() { echo "The image $1." >&2; exit 1; }
    [ "$(id -u)" != 0 ] || fail "runs as root"
    ! touch /var/tmp/probe 2>/dev/null || fail "was given a writable root"
    ! command -v cc && ! command -v gcc || fail "holds a compiler"
    ! python -c "import torch" 2>/dev/null || fail "holds torch"'
inside "$(setting '{{index .OCIv1.Config.Entrypoint 0}}')" "$@"
echo "cxrgate $* ran as user $user on a read-only root. The image holds $(du -sm "$root" | cut -f 1) MB."
