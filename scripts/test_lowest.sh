#!/usr/bin/env bash
# Runs the help, the demo and the commands that the demo leaves out, with the cxrgate of the environment given.
set -euo pipefail
bin=$(cd "$1/bin" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$bin/cxrgate" --help > /dev/null
"$bin/cxrgate" run classify --help > /dev/null
"$bin/cxrgate" demo
"$bin/cxrgate" sql 'SELECT now() AS at, count(*) AS metrics FROM metrics'
"$bin/cxrgate" compare demo-classify-baseline demo-classify-baseline-v2 > /dev/null
"$bin/cxrgate" export demo-classify-baseline --out scores.parquet
"$bin/python" - <<'PYTHON'
import cxrgate
import cxrgate_gateway.backends.litellm.backend
import cxrgate_gateway.backends.triton.backend
import cxrgate_gateway.server

assert cxrgate.Results().sql("FROM runs").fetchall()
PYTHON
