"""Scores findings with a vendor's own API."""

from collections.abc import Sequence

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.base import Backend
from cxrgate_gateway.backends.rest.config import RestConfig
from cxrgate_gateway.backends.rest.expressions import Reader
from cxrgate_gateway.backends.rest.scores import read_scores
from cxrgate_gateway.backends.rest.settings import settings_of
from cxrgate_gateway.backends.rest.transport import Transport
from cxrgate_gateway.backends.rest.upload import StudyImageError
from cxrgate_gateway.errors import BackendError


class RestBackend(Backend[RestConfig]):
    capabilities = (pb.CAPABILITY_CLASSIFY,)
    needs_views = True

    def __init__(self, config: RestConfig) -> None:
        super().__init__(config)
        self._transport = Transport(config)

    async def describe(self) -> pb.Model:
        await self._transport.probe()
        config = self.config
        return pb.Model(
            labels=config.response.scores, settings=settings_of(config), takes_studies=config.request.takes_studies
        )

    async def classify(self, image: bytes, findings: Sequence[pb.Finding]) -> pb.ClassifyResponse:
        return await self.classify_study([pb.Image(data=image)], findings)

    async def classify_study(self, images: Sequence[pb.Image], findings: Sequence[pb.Finding]) -> pb.ClassifyResponse:
        if len(images) > 1 and not self.config.request.takes_studies:
            return await super().classify_study(images, findings)
        return await self._scores(images, findings, Reader(self._transport.secrets))

    async def explain(self, image: bytes, findings: Sequence[pb.Finding]) -> pb.ClassifyResponse:
        reader = Reader(self._transport.secrets)
        try:
            response = await self._scores([pb.Image(data=image)], findings, reader)
        except BackendError as error:
            if error.retry:
                raise
            response = pb.ClassifyResponse(failure=pb.Failure(kind=error.kind, message=str(error)))
        response.explanation.CopyFrom(reader.explanation())
        return response

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _scores(
        self, images: Sequence[pb.Image], findings: Sequence[pb.Finding], reader: Reader
    ) -> pb.ClassifyResponse:
        try:
            answer = await self._transport.exchange(images, reader)
        except StudyImageError as error:
            failure = pb.Failure(kind=pb.FAILURE_KIND_BAD_IMAGE, message=str(error), image=error.place)
            return pb.ClassifyResponse(failure=failure)
        return read_scores(answer, findings, self.config.response, reader)
