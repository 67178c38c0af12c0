"""KServe's own data plane, servicer and routes. Its ModelServer would bind every interface, so the ports are ours."""

import asyncio
import sys

import grpc
from kserve import InferOutput, InferResponse, Model, ModelRepository
from kserve.protocol.dataplane import DataPlane
from kserve.protocol.grpc.grpc_predict_v2_pb2_grpc import add_GRPCInferenceServiceServicer_to_server
from kserve.protocol.grpc.interceptors import ExceptionToStatusInterceptor
from kserve.protocol.grpc.servicer import InferenceServicer
from kserve.protocol.model_repository_extension import ModelRepositoryExtension
from kserve.protocol.rest.server import RESTServer
from kserve.utils.utils import from_np_dtype
from models import MODELS


class Served(Model):
    def __init__(self, name):
        super().__init__(name)
        self.function, self.inputs, self.outputs = MODELS[name]
        self.ready = True

    def get_input_types(self):
        return self.inputs

    def get_output_types(self):
        return self.outputs

    def predict(self, payload, headers=None):
        values = self.function(payload.inputs[0].as_numpy())
        name = self.outputs[0]["name"] if self.outputs else "scores"
        output = InferOutput(name, list(values.shape), from_np_dtype(values.dtype))
        output.set_data_from_numpy(values, binary_data=False)
        return InferResponse(payload.id or "1", self.name, [output])


async def serve(http_port, grpc_port):
    repository = ModelRepository()
    for name in MODELS:
        repository.update(Served(name))
    plane, extension = DataPlane(repository), ModelRepositoryExtension(repository)
    server = grpc.aio.server(interceptors=[ExceptionToStatusInterceptor()])
    add_GRPCInferenceServiceServicer_to_server(InferenceServicer(plane, extension), server)
    server.add_insecure_port(f"127.0.0.1:{grpc_port}")
    await server.start()
    rest = RESTServer("kserve.model_server:app", plane, extension, http_port)
    rest.config.host = "127.0.0.1"
    await rest.start()


if __name__ == "__main__":
    asyncio.run(serve(*map(int, sys.argv[1:])))
