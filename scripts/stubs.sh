#!/bin/sh
# Writes the Python stubs for proto/. With --check it writes nothing, and fails when they are stale.
set -eu
bin=$(dirname "$PYTHON")
stubs=common/cxrgate_common/v1
out=$(mktemp -d)
trap 'rm -r "$out"' EXIT
"$PYTHON" -m grpc_tools.protoc -I proto \
    --plugin=protoc-gen-mypy="$bin/protoc-gen-mypy" --plugin=protoc-gen-mypy_grpc="$bin/protoc-gen-mypy_grpc" \
    --python_out="$out" --grpc_python_out="$out" --mypy_out="quiet:$out" --mypy_grpc_out="quiet:$out" \
    proto/cxrgate_gateway/v1/gateway.proto
# protoc names the Python package after the file's path, which clients know. Only Python's own names are changed.
mkdir "$out/moved"
for file in "$out"/cxrgate_gateway/v1/*; do
    sed -e 's/^from cxrgate_gateway\.v1 import/from cxrgate_common.v1 import/' \
        -e 's/cxrgate_gateway\.v1\.gateway_pb2/cxrgate_common.v1.gateway_pb2/g' "$file" > "$out/moved/${file##*/}"
done
if [ "${1:-}" != --check ]; then
    cp "$out"/moved/* "$stubs"
elif ! diff -r -q -x __init__.py -x __pycache__ "$out/moved" "$stubs"; then
    echo "The stubs are stale: run make stubs." >&2
    exit 1
fi
