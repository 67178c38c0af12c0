# shellcheck shell=sh
# Sourced from the repository's root. Builds localhost/cxrgate, and leaves `buildah` set to the store that holds it.
# Needs root. Without BASE_IMAGE the base is made with debootstrap, so no image is pulled.
for tool in buildah debootstrap unshare chroot; do
    command -v $tool >/dev/null || { echo "$tool is missing: apt-get install buildah crun debootstrap" >&2; exit 2; }
done
[ "$(id -u)" = 0 ] || { echo "Run this as root, which debootstrap and chroot need." >&2; exit 2; }

# Outside the build context, and kept between runs for the sake of the base.
driver=${STORAGE_DRIVER:-vfs}
store=${IMAGE_STORE:-/var/tmp/cxrgate-image}/$driver
mkdir -p "$store"
export BUILDAH_ISOLATION=chroot
buildah() { command buildah --root "$store/images" --runroot "$store/run" --storage-driver "$driver" "$@"; }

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
