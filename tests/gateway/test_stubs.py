from cxrgate_common.v1 import gateway_pb2 as shared
from cxrgate_gateway.v1 import gateway_pb2, gateway_pb2_grpc


def test_a_client_finds_the_stubs_under_the_protocol_s_own_name():
    assert gateway_pb2.ChatRequest is shared.ChatRequest
    assert gateway_pb2.DESCRIPTOR.name == "cxrgate_gateway/v1/gateway.proto"
    assert gateway_pb2.DESCRIPTOR.services_by_name["GatewayService"].full_name == "cxrgate_gateway.v1.GatewayService"
    assert gateway_pb2_grpc.GatewayServiceStub.__name__ == "GatewayServiceStub"
