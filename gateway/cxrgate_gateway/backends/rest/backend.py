"""Scores and marks findings with a vendor's own API."""

from collections.abc import Awaitable, Sequence
from typing import TypeVar

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.base import Backend
from cxrgate_gateway.backends.rest.config import RestConfig
from cxrgate_gateway.backends.rest.expressions import Reader
from cxrgate_gateway.backends.rest.marks import read_marks
from cxrgate_gateway.backends.rest.scores import read_scores
from cxrgate_gateway.backends.rest.settings import settings_of
from cxrgate_gateway.backends.rest.transport import Transport
from cxrgate_gateway.backends.rest.upload import Images, LoneImage, StudyImageError
from cxrgate_gateway.errors import BackendError
from cxrgate_gateway.marks.view import View

Response = TypeVar("Response", pb.ClassifyResponse, pb.DetectResponse)


class RestBackend(Backend[RestConfig]):
    # The most that it can do: `describe` lists what the config provides for.
    capabilities = (pb.CAPABILITY_CLASSIFY, pb.CAPABILITY_DETECT)
    needs_views = True

    def __init__(self, config: RestConfig) -> None:
        super().__init__(config)
        self._transport = Transport(config)
        self.marked_labels = list(config.response.marks)

    async def describe(self) -> pb.Model:
        await self._transport.probe()
        config, response = self.config, self.config.response
        read = {pb.CAPABILITY_CLASSIFY: response.scores, pb.CAPABILITY_DETECT: response.marks}
        return pb.Model(
            capabilities=[call for call, expressions in read.items() if expressions],
            labels=response.scores or response.marks,
            settings=settings_of(config),
            takes_studies=config.request.takes_studies,
        )

    async def classify(self, image: bytes, findings: Sequence[pb.Finding]) -> pb.ClassifyResponse:
        return await self._scores([LoneImage(image)], findings, Reader(self._transport.secrets))

    async def classify_study(self, images: Sequence[pb.Image], findings: Sequence[pb.Finding]) -> pb.ClassifyResponse:
        if len(images) > 1 and not self.config.request.takes_studies:
            return await super().classify_study(images, findings)
        return await self._scores(images, findings, Reader(self._transport.secrets))

    async def explain(self, image: bytes, findings: Sequence[pb.Finding]) -> pb.ClassifyResponse:
        reader = Reader(self._transport.secrets)
        return await _explained(self._scores([LoneImage(image)], findings, reader), reader, pb.ClassifyResponse)

    async def detect(self, image: bytes, findings: Sequence[pb.Finding]) -> pb.DetectResponse:
        return await self._marks(image, findings, Reader(self._transport.secrets))

    async def explain_marks(self, image: bytes, findings: Sequence[pb.Finding]) -> pb.DetectResponse:
        reader = Reader(self._transport.secrets)
        return await _explained(self._marks(image, findings, reader), reader, pb.DetectResponse)

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _scores(self, images: Images, findings: Sequence[pb.Finding], reader: Reader) -> pb.ClassifyResponse:
        try:
            answer = await self._transport.exchange(images, reader)
        except StudyImageError as error:
            failure = pb.Failure(kind=pb.FAILURE_KIND_BAD_IMAGE, message=str(error), image=error.place)
            return pb.ClassifyResponse(failure=failure)
        return read_scores(answer, findings, self.config.response, reader)

    async def _marks(self, image: bytes, findings: Sequence[pb.Finding], reader: Reader) -> pb.DetectResponse:
        view = View.shrunk((await self.render(image)).pixels.shape, self.config.image_max_side)
        answer = await self._transport.exchange([LoneImage(image)], reader)
        return read_marks(answer, findings, self.config.response, reader, view)


async def _explained(work: Awaitable[Response], reader: Reader, response_type: type[Response]) -> Response:
    try:
        response = await work
    except BackendError as error:
        if error.retry:
            raise
        response = response_type(failure=pb.Failure(kind=error.kind, message=str(error)))
    response.explanation.CopyFrom(reader.explanation())
    return response
