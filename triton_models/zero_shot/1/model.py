"""Scores a finding by how much better an image matches "showing X" than "showing no X"."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from checkpoints import load_checkpoint
from serving import Array, LoadedModel, failure, read_input, response, setting

PILLOW_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}


def resizing(image_processor: Any) -> dict[str, Any]:
    """Lets a client shrink an image as the processor would, and send far fewer bytes."""
    settings = image_processor.to_dict()
    size, crop = (dict(settings.get(key) or {}) for key in ("size", "crop_size"))
    interpolation = PILLOW_FILTERS.get(settings.get("resample"))
    if interpolation and size.get("height") and not settings.get("do_center_crop"):
        return {"size": [size["height"], size["width"]], "fit": "stretch", "interpolation": interpolation}
    if interpolation and crop and size.get("shortest_edge") == crop["height"] == crop["width"]:
        return {"size": [crop["height"], crop["width"]], "fit": "crop", "interpolation": interpolation}
    return {}


def unit_vectors(features: Any) -> Array:
    vectors: Array = getattr(features, "pooler_output", features).float().cpu().numpy()
    units: Array = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return units


class TritonPythonModel(LoadedModel):
    def load(self, config: Mapping[str, Any]) -> dict[str, Any]:
        self.prompts = {name: setting(config, name) for name in ("present_prompt", "absent_prompt")}
        for name, prompt in self.prompts.items():
            if "{finding}" not in prompt:
                raise ValueError(f"{name} must hold {{finding}}")
        self.model, self.processor, description = load_checkpoint("AutoModel", setting(config, "checkpoint"))
        self.model.requires_grad_(False)
        self.scale = float(self.model.logit_scale.exp())
        self.direction = lru_cache(maxsize=4096)(self.embed_finding)
        return description | self.prompts | resizing(self.processor.image_processor)

    def embed_finding(self, finding: bytes) -> Array:
        """From the absent prompt's embedding to the present prompt's."""
        texts = [prompt.replace("{finding}", finding.decode()) for prompt in self.prompts.values()]
        # SigLIP was trained on text padded to full length, and gives other embeddings without it.
        length = self.model.config.text_config.max_position_embeddings
        tokens = self.processor.tokenizer(
            texts, padding="max_length", max_length=length, truncation=True, return_tensors="pt"
        )
        embeddings = unit_vectors(self.model.get_text_features(**tokens.to(self.model.device)))
        direction: Array = embeddings[0] - embeddings[1]
        return direction

    def embed_images(self, images: list[Array]) -> Array:
        inputs = self.processor.image_processor(images, input_data_format="channels_last", return_tensors="pt")
        return unit_vectors(
            self.model.get_image_features(**inputs.to(device=self.model.device, dtype=self.model.dtype))
        )

    def score(self, embeddings: Array, findings: Array) -> Any:
        try:
            directions = np.array([[self.direction(finding) for finding in row] for row in findings])
            logits = self.scale * np.einsum("bfd,bd->bf", directions, embeddings)
        except ValueError as error:
            return failure(f"findings must be one or more UTF-8 names: {error}")
        # A softmax over the two prompts is the sigmoid of their difference.
        return response({"scores": ((1 + np.tanh(logits.astype(np.float64) / 2)) / 2).astype(np.float32)})

    def execute(self, requests: list[Any]) -> list[Any]:
        responses = [self.answer_without_inference(request) for request in requests]
        batches = {place: read_input(requests[place], "image") for place, ready in enumerate(responses) if not ready}
        if batches:
            embeddings = self.embed_images([image.copy() for batch in batches.values() for image in batch])
            for place, batch in batches.items():
                responses[place] = self.score(embeddings[: len(batch)], read_input(requests[place], "findings"))
                embeddings = embeddings[len(batch) :]
        return responses
