"""Generates with a transformers model, one request at a time, under the vLLM backend's contract."""

import base64
import io
import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import triton_python_backend_utils as pb_utils
from checkpoints import load_checkpoint
from serving import LoadedModel, failure, read_input, response, setting, text_array


@dataclass(frozen=True)
class Sampling:
    """The part of vLLM's sampling parameters that is supported, with vLLM's defaults."""

    max_tokens: int = 16
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = 0
    repetition_penalty: float = 1.0
    seed: int | None = None
    logprobs: int | None = None

    @classmethod
    def of(cls, request: Any) -> "Sampling":
        given = read_input(request, "sampling_parameters")
        values = {} if given is None else json.loads(given[0])
        if unknown := values.keys() - {field.name for field in fields(cls)}:
            raise ValueError(f"unsupported sampling parameters: {', '.join(sorted(unknown))}")
        return cls(**values)

    def for_transformers(self) -> dict[str, Any]:
        options = {"max_new_tokens": self.max_tokens, "repetition_penalty": self.repetition_penalty, "do_sample": False}
        if self.temperature > 0:
            options |= {
                "do_sample": True,
                "temperature": self.temperature,
                "top_p": self.top_p,
                "top_k": max(self.top_k, 0),
            }
        return options


def flag(request: Any, name: str) -> bool:
    value = read_input(request, name)
    return value is not None and bool(value[0])


class Reply:
    """One request's answer. transformers calls it after each token, as a stopping criterion."""

    def __init__(self, request: Any, sender: Any, tokenizer: Any, sampling: Sampling, prompt_tokens: int) -> None:
        self.request, self.sender, self.tokenizer = request, sender, tokenizer
        self.sampling, self.prompt_tokens = sampling, prompt_tokens
        self.tokens: list[int] = []
        self.positions: list[dict[int, Any]] = []
        self.sent_tokens = self.sent_characters = 0

    def note_logits(self, _model: Any, _inputs: Any, output: Any) -> None:
        """vLLM reports the model's own probabilities, before temperature and penalties."""
        self.logprobs = output.logits[0, -1].float().log_softmax(-1)

    def __call__(self, input_ids: Any, _scores: Any, **_: Any) -> bool:
        # The newest token is held back, so that the last response has one to carry the finish reason.
        if self.tokens and flag(self.request, "stream") and not self.text().endswith("\ufffd"):
            self.sender.send(self.unsent("None"))
        token = int(input_ids[0, -1])
        self.tokens.append(token)
        if self.sampling.logprobs is not None:
            likely = self.logprobs.topk(self.sampling.logprobs).indices.tolist()
            self.positions.append({candidate: self.describe_token(candidate) for candidate in [token, *likely]})
        return bool(self.sender.is_cancelled())

    def describe_token(self, token: int) -> dict[str, Any]:
        logprob = self.logprobs[token]
        rank = int((self.logprobs > logprob).sum()) + 1
        return {"logprob": float(logprob), "rank": rank, "decoded_token": self.tokenizer.decode([token])}

    def text(self) -> str:
        return str(self.tokenizer.decode(self.tokens, skip_special_tokens=True))

    def unsent(self, finish_reason: str, prefix: str = "") -> Any:
        text = self.text()
        positions = None if self.sampling.logprobs is None else self.positions[self.sent_tokens :]
        extras = {
            "finish_reason": text_array(finish_reason),
            "logprobs": text_array(json.dumps(positions)),
            "num_input_tokens": np.array([self.prompt_tokens], dtype=np.uint32),
            "num_output_tokens": np.array([len(self.tokens) - self.sent_tokens], dtype=np.uint32),
        }
        outputs = {name: values for name, values in extras.items() if flag(self.request, f"return_{name}")}
        outputs["text_output"] = text_array(prefix + text[self.sent_characters :])
        self.sent_tokens, self.sent_characters = len(self.tokens), len(text)
        return response(outputs)


class TritonPythonModel(LoadedModel):
    def load(self, config: Mapping[str, Any]) -> dict[str, Any]:
        checkpoint = setting(config, "checkpoint")
        self.model, self.processor, description = load_checkpoint("AutoModelForImageTextToText", checkpoint)
        self.worker = ThreadPoolExecutor(max_workers=1)
        tokenizer = self.processor.tokenizer
        return description | {
            "chat_template": self.processor.chat_template or tokenizer.chat_template,
            "bos_token": tokenizer.bos_token,
            "eos_token": tokenizer.eos_token,
            "add_bos_token": tokenizer.bos_token_id in tokenizer("").input_ids,
        }

    def execute(self, requests: list[Any]) -> None:
        for request in requests:
            sender = request.get_response_sender()
            if ready := self.answer_without_inference(request):
                sender.send(ready, flags=pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL)
            else:
                self.worker.submit(self.answer, request, sender)

    def answer(self, request: Any, sender: Any) -> None:
        try:
            last = None if sender.is_cancelled() else self.generate(request, sender)
        except Exception as error:
            problem = pb_utils.TritonError(f"Error generating stream: {error}")
            last = pb_utils.InferenceResponse([pb_utils.Tensor("text_output", text_array("N/A"))], error=problem)
        if sender.is_cancelled():
            pb_utils.Logger.log_info("A generation was cancelled.")
            last = failure("Request was cancelled", "CANCELLED")
        sender.send(last, flags=pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL)

    def generate(self, request: Any, sender: Any) -> Any:
        import torch
        from PIL import Image

        sampling = Sampling.of(request)
        prompt = read_input(request, "text_input")[0].decode()
        encoded = read_input(request, "image")
        images = [
            Image.open(io.BytesIO(base64.b64decode(data))).convert("RGB")
            for data in ([] if encoded is None else encoded)
        ]
        inputs = self.processor(text=[prompt], images=[images] if images else None, return_tensors="pt")
        if sampling.seed is not None:
            torch.manual_seed(sampling.seed)

        reply = Reply(request, sender, self.processor.tokenizer, sampling, inputs["input_ids"].shape[1])
        with self.model.register_forward_hook(reply.note_logits):
            inputs = inputs.to(device=self.model.device, dtype=self.model.dtype)
            self.model.generate(**inputs, **sampling.for_transformers(), stopping_criteria=[reply])
        ended = reply.tokens[-1] in np.ravel(self.model.generation_config.eos_token_id)
        echo = not flag(request, "stream") and not flag(request, "exclude_input_in_output")
        return reply.unsent("stop" if ended else "length", prefix=prompt if echo else "")

    def finalize(self) -> None:
        if not self.problem:
            self.worker.shutdown()
