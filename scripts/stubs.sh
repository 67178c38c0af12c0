#!/bin/sh
# Writes the Python stubs for proto/ under the given folder.
set -eu
bin=$(dirname "$PYTHON")
"$PYTHON" -m grpc_tools.protoc -I proto \
    --plugin=protoc-gen-mypy="$bin/protoc-gen-mypy" --plugin=protoc-gen-mypy_grpc="$bin/protoc-gen-mypy_grpc" \
    --python_out="$1" --grpc_python_out="$1" --mypy_out="quiet:$1" --mypy_grpc_out="quiet:$1" \
    proto/cxrgate_gateway/v1/gateway.proto
