"""A gateway whose model declines, and may take whole studies. An image's grey level says what it does."""

from cxrgate_common.imaging import render
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_common.v1 import gateway_pb2_grpc

OVEREXPOSED, NAMES_THE_PATIENT, SILENT = 250, 251, 252
_REASONS = {OVEREXPOSED: "overexposed", NAMES_THE_PATIENT: "<b>child</b>:\nMRN 4471902 in /pacs/a.dcm", SILENT: ""}


class Declining(gateway_pb2_grpc.GatewayServiceServicer):
    """The darkest image of a call scores its level over 200, or is declined if that level has a reason."""

    def __init__(self, takes_studies=False):
        self.takes_studies = takes_studies
        self.reasons = dict(_REASONS)
        self.calls = []
        """For each call, the level and view of each image."""

    def DescribeModel(self, request, context):
        model = pb.Model(name=request.model, capabilities=[pb.CAPABILITY_CLASSIFY], takes_studies=self.takes_studies)
        return pb.DescribeModelResponse(model=model)

    def Classify(self, request, context):
        images = [request.image, *request.other_images]
        self.calls.append([(round(render(image.data).pixels.mean()), image.view) for image in images])
        level, call = min(self.calls[-1])[0], pb.Call(latency_ms=1, attempts=1)
        if level in self.reasons:
            scores = [pb.Score(outcome=pb.OUTCOME_DECLINED)] * len(request.findings)
            return pb.ClassifyResponse(call=call, scores=scores, declined=self.reasons[level])
        score = pb.Score(value=min(level / 200, 1), outcome=pb.OUTCOME_ANSWERED)
        return pb.ClassifyResponse(call=call, scores=[score] * len(request.findings))
