"""Renders a conversation as the raw prompt that a model was trained on, as transformers would."""

from __future__ import annotations

import hashlib
import itertools
import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

import orjson
from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from cxrgate_common.text import decode_text
from cxrgate_gateway.backends.base import ChatImage, Turn
from cxrgate_gateway.errors import ConfigError, misconfigured

# Later files override earlier ones, as in transformers.
FOLDER_FILES = ("tokenizer_config.json", "processor_config.json", "chat_template.json", "chat_template.jinja")
# transformers marks the assistant's part with these tags, for training.
TRAINING_TAG = re.compile(r"(?<={%)([-+]?\s*(?:end)?)generation(?=\s*[-+]?%})")
UNKNOWN_BOS = (
    "The prompt may lack its first token, since nothing says whether the server's tokenizer adds one; "
    "set triton.chat_template to the model's folder, with its tokenizer.json and tokenizer_config.json."
)


def read_template_fields(path: Path) -> dict[str, Any]:
    """`chat_template`, and the special tokens where the files give them."""
    files = [path / name for name in FOLDER_FILES if (path / name).is_file()] if path.is_dir() else [path]
    fields: dict[str, Any] = {}
    for file in files:
        try:
            text = re.sub(r"\r\n?", "\n", decode_text(file.read_bytes(), file))
            fields |= {**json.loads(text)} if file.suffix.lower() == ".json" else {"chat_template": text}
        except (OSError, RecursionError, TypeError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else "not UTF-8 text, or not a JSON object"
            raise ConfigError(f"Cannot read the chat template {file} ({cause}); check triton.chat_template.") from None
    if not fields.get("chat_template"):
        raise ConfigError(f"{path} holds no chat template; set triton.chat_template to the model's folder or template.")
    # As in transformers, the tokenizer's own file outranks its config.
    tokenizer = files[0].with_name("tokenizer.json")
    if (first := _token(fields, "bos_token")) and "bos_token" in str(fields["chat_template"]) and tokenizer.is_file():
        try:
            processor = orjson.loads(decode_text(tokenizer.read_bytes(), tokenizer)).get("post_processor")
            fields["add_bos_token"] = first in _tokens_put_first(processor)
        except (AttributeError, LookupError, OSError, TypeError, ValueError):
            raise ConfigError(f"Cannot read {tokenizer} as a tokenizer; download it again.") from None
    return fields


def _tokens_put_first(processor: Mapping[str, Any] | None) -> list[str]:
    """What the `post_processor` of a tokenizer.json adds before a text."""
    if not processor:
        return []
    if "processors" in processor:
        return [token for each in processor["processors"] for token in _tokens_put_first(each)]
    if "cls" in processor:
        return [processor["cls"][0]]
    leading = itertools.takewhile(lambda piece: "SpecialToken" in piece, processor.get("single", ()))
    return [piece["SpecialToken"]["id"] for piece in leading]


class ChatTemplate:
    def __init__(self, fields: Mapping[str, Any]) -> None:
        source = _default_template(fields["chat_template"])
        # Where the server's tokenizer adds the first token itself, a second one harms answers.
        adds_bos = fields.get("add_bos_token") is not False
        self._tokens = {"bos_token": "" if adds_bos else _token(fields, "bos_token")}
        known = fields.get("add_bos_token") is True or self._tokens["bos_token"]
        self.warnings = [UNKNOWN_BOS] if "bos_token" in source and not known else []
        self._tokens["eos_token"] = _token(fields, "eos_token")
        used = [token for name, token in self._tokens.items() if name in source]
        self.digest = "sha256:" + hashlib.sha256("\0".join([source, *used]).encode()).hexdigest()

        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.globals |= {
            "raise_exception": _refuse,
            "strftime_now": lambda layout: datetime.now().strftime(layout),
        }
        environment.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False} | options)
        try:
            self._template = environment.from_string(TRAINING_TAG.sub(r"\1with", source))
        except TemplateError as error:
            raise misconfigured(
                f"The chat template is not valid Jinja ({error}); check triton.chat_template."
            ) from None
        self._check_usable()

    def render(self, turns: Sequence[Turn], variables: Mapping[str, Any]) -> str:
        messages = [{"role": turn.role, "content": _content(turn)} for turn in turns]
        try:
            return self._template.render(
                {**self._tokens, **variables, "messages": messages, "add_generation_prompt": True}
            )
        except Exception as error:  # A template can raise whatever its expressions raise.
            raise misconfigured(
                f"The chat template cannot render this conversation ({error}); check triton.chat_template."
            ) from None

    def _check_usable(self) -> None:
        """A text-only template drops images, or prints the message's parts as a list, and says nothing."""
        plain = self.render([Turn("user", "Is it clear?")], {})
        shown = self.render([Turn("user", "Is it clear?", (ChatImage("image/png", b""),))], {})
        if plain == shown or "Is it clear?" not in shown or "'type':" in shown:
            raise misconfigured(
                "The chat template has no place for an image beside the text; "
                "set triton.chat_template to the vision model's folder."
            )


def _content(turn: Turn) -> list[dict[str, str]]:
    text, images = [{"type": "text", "text": turn.text}], [{"type": "image"} for _ in turn.images]
    return images + text if turn.images_first else text + images


def _default_template(template: object) -> str:
    if isinstance(template, list):
        template = {entry.get("name"): entry.get("template") for entry in template if isinstance(entry, dict)}
    if isinstance(template, dict):
        template = template.get("default")
    if not isinstance(template, str):
        raise misconfigured("The model has no default chat template; set triton.chat_template to a Jinja file.")
    return template


def _token(fields: Mapping[str, Any], name: str) -> str:
    token = fields.get(name)
    return str((token.get("content") if isinstance(token, dict) else token) or "")


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)
