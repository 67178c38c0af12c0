"""A toy model: every score is the picture's mean brightness."""

from collections.abc import Sequence

from cxrgate.plugin import Backend, ModelConfig, messages


class BrightnessConfig(ModelConfig):
    schemes = ("brightness",)

    gain: float = 1.0

    @classmethod
    def backend_class(cls) -> "type[BrightnessBackend]":
        return BrightnessBackend


class BrightnessBackend(Backend[BrightnessConfig]):
    capabilities = (messages.CAPABILITY_CLASSIFY,)

    async def describe(self) -> messages.Model:
        gain = messages.Setting(name="gain", value=str(self.config.gain), source=messages.SETTING_SOURCE_CONFIG)
        return messages.Model(settings=[gain])

    async def classify(self, image: bytes, findings: Sequence[messages.Finding]) -> messages.ClassifyResponse:
        rendered = await self.render(image)
        value = min(self.config.gain * float(rendered.pixels.mean()) / 255, 1)
        score = messages.Score(value=value, outcome=messages.OUTCOME_ANSWERED, method=messages.SCORE_METHOD_ZERO_SHOT)
        return messages.ClassifyResponse(scores=[score] * len(findings), call=messages.Call(warnings=rendered.warnings))
