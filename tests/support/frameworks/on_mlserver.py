"""MLServer, with both of its ports on loopback."""

import asyncio
import sys

from mlserver import MLModel, MLServer, ModelSettings, Settings
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse
from models import MODELS


class Served(MLModel):
    async def predict(self, payload):
        function, _, outputs = MODELS[self.name]
        values = function(NumpyCodec.decode_input(payload.inputs[0]))
        output = NumpyCodec.encode_output(outputs[0]["name"] if outputs else "scores", values)
        return InferenceResponse(model_name=self.name, model_version=self.version, outputs=[output])


async def serve(http_port, grpc_port):
    settings = Settings(
        host="127.0.0.1", http_port=http_port, grpc_port=grpc_port, metrics_endpoint=None, parallel_workers=0
    )
    models = [
        ModelSettings(name=name, implementation=Served, inputs=inputs, outputs=outputs, parameters={"version": "v1.2"})
        for name, (_, inputs, outputs) in MODELS.items()
    ]
    await MLServer(settings).start(models)


if __name__ == "__main__":
    asyncio.run(serve(*map(int, sys.argv[1:])))
