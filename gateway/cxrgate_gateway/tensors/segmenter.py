"""Models that outline structures, as a map of label values or as one channel of scores for each."""

from __future__ import annotations

import numpy as np

from cxrgate_common.imaging import encode_png, off_loop
from cxrgate_common.labels import label_key
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.errors import misconfigured
from cxrgate_gateway.tensors.activation import in_unit_range, probabilities, require_finite, sum_to_one
from cxrgate_gateway.tensors.image_model import ImageModel, Inference
from cxrgate_gateway.tensors.preprocess import restore_mask
from cxrgate_gateway.tensors.server import Array, ModelMetadata, TensorServer
from cxrgate_gateway.tensors.settings import Settings


class Segmenter(ImageModel):
    capability = pb.CAPABILITY_SEGMENT

    def __init__(self, server: TensorServer, metadata: ModelMetadata, settings: Settings) -> None:
        super().__init__(server, metadata, settings, spatial=True)
        self._require_only(self._input.tensor)

    async def discover_output(self) -> None:
        raw = [output.squeeze() for _, output in await self._probe({})]
        self._channels_last = raw[0].ndim == 3 and raw[0].shape[2] < raw[0].shape[0]
        outputs = [self._channels_first(output) for output in raw]
        channels = len(outputs[0])
        labels = list(self._settings.given("labels") or ())
        first_is_background = bool(labels) and label_key(labels[0]) in ("", "background")
        self.labels = labels[first_is_background:]

        self._is_label_map = channels == 1 and not self._output.is_float
        self._has_background = False
        if channels > 1:
            classes_compete = sum_to_one(outputs, self._output.datatype) or not in_unit_range(outputs)
            guess = len(self.labels) < channels if labels else classes_compete
            self._has_background = self._settings.choose("background_channel", guess, certain=bool(labels))
        if self._is_label_map:
            return
        if labels and len(self.labels) != channels - self._has_background:
            raise misconfigured(
                f"The model outlines {channels - self._has_background} structures but names {len(self.labels)}; "
                f"check {self._section}.labels and {self._section}.background_channel."
            )
        if not self._has_background:
            self._activation = self._choose_activation(outputs)
            self._threshold = self._settings.choose("mask_threshold", 0.5)

    def _channels_first(self, output: Array) -> Array:
        if output.ndim not in (2, 3):
            raise misconfigured(
                f"The output {self._output.name!r} has the shape {list(output.shape)}, which is no mask; "
                f"check {self._section}.kind and {self._section}.output."
            )
        if output.ndim == 2:
            return output[None]
        return output.transpose(2, 0, 1) if self._channels_last else output

    def _label_values(self, channels: Array) -> Array:
        values: Array
        if self._is_label_map:
            values = channels[0]
        elif self._has_background:
            require_finite(channels)
            values = channels.argmax(axis=0)
        else:
            scores = probabilities(channels, self._activation, self._section)
            values = np.where(scores.max(axis=0) > self._threshold, scores.argmax(axis=0) + 1, 0)
        if values.min() < 0 or values.max() > 255:
            raise misconfigured(f"The model returned mask values outside 0 to 255; check {self._section}.output.")
        return values

    def _mask_png(self, inference: Inference) -> bytes:
        values = self._label_values(self._channels_first(inference.output.squeeze()))
        return encode_png(restore_mask(values, inference.picture_shape, self._input.preprocess))

    async def segment(self, image: bytes) -> pb.SegmentResponse:
        inference = await self._run(image, {})
        return pb.SegmentResponse(call=inference.call, mask_png=await off_loop(self._mask_png, inference))
