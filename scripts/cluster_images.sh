#!/bin/sh
# Builds the image and a pause image, and writes both as archives in .tools/images, for `make test-cluster`.
set -eu
cd "$(dirname "$0")/.."
# Layers are kept, so that a change of the source does not install the dependencies again.
export STORAGE_DRIVER="${STORAGE_DRIVER:-overlay}" BUILDAH_LAYERS=true
. scripts/build_image.sh

pause=$(buildah from scratch)
buildah copy --quiet "$pause" .tools/containerd/usr/bin/catatonit /pause
buildah config --entrypoint '["/pause", "-P"]' "$pause"
buildah commit --quiet --rm "$pause" localhost/pause
mkdir -p .tools/images
for image in cxrgate pause; do
    buildah push --quiet --disable-compression "localhost/$image" "docker-archive:.tools/images/new.tar:localhost/$image:test"
    mv .tools/images/new.tar ".tools/images/$image.tar"
done
