"""A plug-in's backend that scores every finding by the image's brightness."""

from cxrgate_gateway.plugin import Backend, ModelConfig, messages


class ToyConfig(ModelConfig):
    schemes = ("toy",)

    invert: bool | None = None

    @classmethod
    def backend_class(cls):
        return ToyBackend


class ToyBackend(Backend[ToyConfig]):
    capabilities = (messages.CAPABILITY_CLASSIFY,)

    async def describe(self):
        invert = messages.Setting(name="invert", value=str(self.config.invert), source=messages.SETTING_SOURCE_CONFIG)
        return messages.Model(settings=[invert])

    async def classify(self, image, findings):
        rendered = await self.render(image)
        brightness = rendered.pixels.mean() / 255
        score = messages.Score(
            value=1 - brightness if self.config.invert else brightness,
            outcome=messages.OUTCOME_ANSWERED,
            method=messages.SCORE_METHOD_FIXED_LABEL,
        )
        return messages.ClassifyResponse(scores=[score] * len(findings), call=messages.Call(warnings=rendered.warnings))
