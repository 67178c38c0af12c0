"""The study's models: a chat endpoint and a Triton server that answer from the pixels and the text alone.

A run's default name depends on its model's address, so the ports are fixed. Changing an answer breaks every
release that is already frozen.
"""

import base64
import contextlib
import errno
import io
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
from PIL import Image
from tritonclient.grpc import service_pb2, service_pb2_grpc

from support.endpoint import ScriptedEndpoint, completion, error, last_text

CHAT_PORT, TRITON_PORT = 21871, 21872
CHAT, TRITON = f"http://127.0.0.1:{CHAT_PORT}/v1", f"triton://127.0.0.1:{TRITON_PORT}"
CLASSES = ("Effusion", "Nodule", "Pneumothorax")
SIDE = 24


class Models(service_pb2_grpc.GRPCInferenceServiceServicer):
    def __init__(self):
        self.reset()

    def reset(self, quota=None, rejects=()):
        """After `quota` calls the chat endpoint's quota is spent. The calls numbered in `rejects` are refused."""
        self.calls, self._quota, self._rejects = 0, quota, rejects

    def chat(self, body):
        self.calls += 1
        if self._quota is not None and self.calls > self._quota:
            return error(402, "The quota is spent.", code="insufficient_quota")
        if self.calls in self._rejects:
            return error(400, "The prompt is too long.")
        text, pixels = last_text(body), _first_image(body)
        luck = zlib.crc32(f"{body['model']} {text} {pixels.sum()}".encode())
        if body.get("logprobs"):
            # Each class brightens one band of the picture.
            band = next(at for at, name in enumerate(CLASSES) if name.lower() in text.lower())
            seen = np.array_split(pixels, len(CLASSES))[band].mean()
            yes = float(np.clip((seen - 60) / 120 + (luck % 100 - 50) / 130, 0.02, 0.98))
            likely = dict(sorted({"Yes": yes, "No": 1 - yes}.items(), key=lambda item: -item[1]))
            return completion(next(iter(likely)), logprobs=[likely], model=body["model"])
        replies = ("Answer: 1", "Answer: 1", "Answer: 1", "Answer: 2", "Answer: 2", "It is hard to say.", "")
        return completion(replies[luck % len(replies)], model=body["model"])

    def ModelMetadata(self, request, context):
        inputs = [{"name": "image", "datatype": "FP32", "shape": [1, SIDE, SIDE]}]
        outputs = [{"name": "mask", "datatype": "UINT8", "shape": [SIDE, SIDE]}]
        return service_pb2.ModelMetadataResponse(name=request.name, versions=["1"], inputs=inputs, outputs=outputs)

    def ModelConfig(self, request, context):
        return service_pb2.ModelConfigResponse(config={"name": request.name})

    def ModelInfer(self, request, context):
        pixels = np.frombuffer(request.raw_input_contents[0], np.float32)
        # Only the study's images are counted, not the pictures with which a gateway learns about a model.
        self.calls += len(np.unique(pixels)) == 2 and pixels.min() > 0.1
        return service_pb2.ModelInferResponse(
            model_name=request.model_name,
            model_version="1",
            outputs=[{"name": "mask", "datatype": "UINT8", "shape": [SIDE, SIDE]}],
            raw_output_contents=[(pixels > 0.5).astype(np.uint8).tobytes()],
        )


def _first_image(body):
    parts = (
        part for message in body["messages"] if isinstance(message["content"], list) for part in message["content"]
    )
    url = next(part["image_url"]["url"] for part in parts if "image_url" in part)
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("L"))


@contextlib.contextmanager
def serving():
    """Waits its turn while another test run has the ports."""
    models, deadline = Models(), time.monotonic() + 600
    with contextlib.ExitStack() as stack:
        while True:
            try:
                stack.enter_context(ScriptedEndpoint(models.chat, port=CHAT_PORT))
                break
            except OSError as fault:
                if fault.errno != errno.EADDRINUSE or time.monotonic() > deadline:
                    raise
                time.sleep(2)
        triton = grpc.server(stack.enter_context(ThreadPoolExecutor(1)), options=[("grpc.so_reuseport", 0)])
        service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(models, triton)
        triton.add_insecure_port(f"127.0.0.1:{TRITON_PORT}")
        triton.start()
        stack.callback(lambda: triton.stop(None).wait())
        yield models
