#!/bin/sh
# Builds the image with buildah, and runs the demo in it as its own user on a read-only root. Needs root.
# Arguments replace `demo`.
set -eu
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- demo
. scripts/build_image.sh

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
