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
import asyncio

import cxrgate
import cxrgate_gateway.backends.litellm.backend
import cxrgate_gateway.backends.triton.backend
from cxrgate_gateway.config import single_model_config
from cxrgate_gateway.server import running_server


async def start_gateway():
    config = single_model_config("m", "http://127.0.0.1/v1")  # which is not called
    async with running_server(config.model_copy(update={"listen": "127.0.0.1:0"})):
        pass


asyncio.run(start_gateway())
assert cxrgate.Results().sql("FROM runs").fetchall()
PYTHON
