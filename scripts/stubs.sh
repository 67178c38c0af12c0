#!/bin/sh
# Writes the Python stubs for proto/. With --check it writes nothing, and fails when they are stale.
set -eu
bin=$(dirname "$PYTHON")
out=gateway
if [ "${1:-}" = --check ]; then
    out=$(mktemp -d)
    trap 'rm -r "$out"' EXIT
fi
"$PYTHON" -m grpc_tools.protoc -I proto \
    --plugin=protoc-gen-mypy="$bin/protoc-gen-mypy" --plugin=protoc-gen-mypy_grpc="$bin/protoc-gen-mypy_grpc" \
    --python_out="$out" --grpc_python_out="$out" --mypy_out="quiet:$out" --mypy_grpc_out="quiet:$out" \
    proto/cxrgate_gateway/v1/gateway.proto
if ! diff -r -q -x __init__.py -x __pycache__ "$out/cxrgate_gateway/v1" gateway/cxrgate_gateway/v1; then
    echo "The stubs are stale: run make stubs." >&2
    exit 1
fi
