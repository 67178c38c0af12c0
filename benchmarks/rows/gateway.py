"""The gateway's own CPU a request, beside the LiteLLM proxy's. The evaluator drives both."""

import json
import os
import secrets
from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.processes import HOST, Server, serving
from benchmarks.workbench import MODEL, Workbench

_KEY = "LITELLM_MASTER_KEY"


def measure(bench: Workbench) -> Iterator[Figure]:
    warm_up, bundle = bench.bundle(1, photos=True), bench.bundle(10, photos=True)

    def ms_a_request(server: Server, *way: str) -> float:
        bench.converse(warm_up, *way)
        before = server.cpu_seconds()
        bench.converse(bundle, *way)
        return 1000 * (server.cpu_seconds() - before) / len(bundle.replies)

    with bench.endpoint(bundle) as endpoint:
        with bench.gateway(endpoint.url) as gateway:
            ours = ms_a_request(gateway, "--gateway", gateway.address)
        config = bench.new_path("litellm.yaml")
        route = {"model": f"openai/{MODEL}", "api_base": endpoint.url, "api_key": "none"}
        config.write_text(json.dumps({"model_list": [{"model_name": MODEL, "litellm_params": route}]}))
        # The proxy does not start without a key. It and the evaluator both inherit this one.
        os.environ[_KEY] = f"sk-{secrets.token_hex(32)}"
        command = (bench.peer("litellm"), "--config", config, "--host", HOST, "--port", "{port}")
        with serving(*command, log=bench.new_path("litellm.log")) as proxy:
            peer = ms_a_request(proxy, "--endpoint", proxy.url, "--api-key-env", _KEY)
    work = "the gateway alone: CPU a request"
    yield Figure(work, f"{ours:.2f} ms", f"LiteLLM proxy {peer:.1f} ms", peer / ours, " times less")
