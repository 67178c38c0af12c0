"""Keeps secrets and image data out of text that came from a server."""

import base64
import bisect
import functools
import html
import itertools
import re
from collections.abc import Iterable, Sequence
from html.entities import html5
from typing import Any

from google.protobuf.message import Message

from cxrgate_common.v1 import gateway_pb2 as pb

_HIDDEN = "[secret]"
_MAX_LENGTH = 400
# Far more than is ever shown, so that what the first cut splits is never seen.
_MAX_READ = 1 << 16
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\/|\\u002[BbFf]|%2[BbFf])"
_IMAGE = re.compile(rf"(?:data:image\\?/[\w.+-]+;base64,|iVBORw0KGgo|/9j/4){_BASE64}*+")
_BLOB = re.compile(rf"(?:{_BASE64}{{60,}}+(?>\\[rn]|\s)*+)+|\\x[0-9a-f]{{2}}(?>.{{0,64}}?\\x[0-9a-f]{{2}}){{7,}}")
_CREDENTIAL = re.compile(
    r"(?<=Bearer )[\w.~+/=-]{12,}|\bsk-[\w*-]{8,}|(?<=://)[^/\s@]+(?=@)|(?:(?<=[?&]key=)|(?<=[?&]api[-_]key=))[^&\s'\"]+"
)
# A script that is never closed runs to the end, or each of many would be read that far.
_MARKUP = re.compile(r"<(script|style)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.DOTALL | re.IGNORECASE)
# The fields that hold a model's own words, and those that are stored with every case and must stay short.
_REPLY_FIELDS = frozenset({"text", "reasoning", "reply", "chosen", "token"})
_SHORT_FIELDS = frozenset({"model_version", "finish_reason"})


def scrub(text: str, secrets: Iterable[str] = ()) -> str:
    """A server's message as one short line with no secret or image data, for a log or a database."""
    known = _Secrets.of(tuple(secret for secret in secrets if len(secret) >= 4))
    text = _IMAGE.sub("[image]", known.removed_from(text))[:_MAX_READ]
    if text.lstrip().startswith("<"):
        # Blobs go first, since a character reference of thousands of digits cannot be unescaped.
        text = known.removed_from(html.unescape(_BLOB.sub("[data] ", _MARKUP.sub(" ", text))))
    text = _CREDENTIAL.sub(_HIDDEN, _BLOB.sub("[data] ", text))
    return _shortened(" ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text).split()))


class Scrubber:
    """Takes a model's secrets out of all that its backend returns or raises, whatever the backend and the field.

    A stand-in key such as `none`, or a header's value, may be a word or a number. So a short one is looked for only
    if it mixes letters with other characters, and one that is part of a `public` name is no secret.
    """

    def __init__(self, secrets: Iterable[str] = (), public: Sequence[str] = ()) -> None:
        private = [secret for secret in secrets if not any(secret in name for name in public)]
        self._in_replies = _Secrets.of(tuple(each for each in private if len(each) >= 12 or _is_mixed(each)))
        self._elsewhere = _Secrets.of(tuple(each for each in private if len(each) >= 8 or _is_mixed(each)))

    def scrub_error(self, error: Exception) -> None:
        error.args = tuple(self._text(each, "message") if isinstance(each, str) else each for each in error.args)

    def scrub_message(self, message: Message) -> None:
        if isinstance(message, pb.ChatResponse):
            self._in_replies.remove_from_tokens(message.logprobs)
        value: Any
        for field, value in message.ListFields():
            if field.type == field.TYPE_MESSAGE:
                for part in [value] if isinstance(value, Message) else value:
                    self.scrub_message(part)
            elif isinstance(value, str):
                if (scrubbed := self._text(value, field.name)) != value:
                    setattr(message, field.name, scrubbed)
            elif field.type == field.TYPE_STRING:
                value[:] = [self._text(each, field.name) for each in value]

    def _text(self, text: str, field: str) -> str:
        text = (self._in_replies if field in _REPLY_FIELDS else self._elsewhere).removed_from(text)
        # A setting is the user's own, and tells one run from another.
        if field != "value":
            text = _IMAGE.sub("[image]", text)
        return _shortened(text) if field in _SHORT_FIELDS else text


class _Secrets:
    """Finds secrets as they are, escaped as in a URL, JSON, HTML or source code, or in base64 or hexadecimal."""

    def __init__(self, secrets: tuple[str, ...]) -> None:
        self._shortest = min(map(len, secrets), default=0)
        patterns = {form: re.escape(form) for secret in secrets for form in _encodings(secret)}
        patterns |= {secret: "".join(map(_spellings, secret)) for secret in secrets}
        # Longest first, since one secret may hold another.
        self._patterns = [re.compile(patterns[form]) for form in sorted(patterns, key=len, reverse=True)]

    @staticmethod
    @functools.lru_cache(maxsize=256)
    def of(secrets: tuple[str, ...]) -> "_Secrets":
        return _Secrets(secrets)

    def removed_from(self, text: str) -> str:
        if len(text) >= self._shortest:
            for pattern in self._patterns:
                text = pattern.sub(_HIDDEN, text)
        return text

    def remove_from_tokens(self, positions: Sequence[pb.TokenPosition]) -> None:
        """A secret that a reply spells out is split over its tokens, where no single one shows it."""
        spelt = "".join(position.chosen for position in positions)
        ends = list(itertools.accumulate(len(position.chosen) for position in positions))
        for match in (match for pattern in self._patterns for match in pattern.finditer(spelt)):
            first, last = bisect.bisect_right(ends, match.start()), bisect.bisect_left(ends, match.end())
            for place in range(first, last + 1):
                positions[place].CopyFrom(pb.TokenPosition(chosen=_HIDDEN if place == first else ""))


def _is_mixed(secret: str) -> bool:
    return len(secret) >= 6 and not secret.isalpha() and any(map(str.isalpha, secret))


def _encodings(secret: str) -> list[str]:
    if len(secret) < 8:
        return []
    data = secret.encode(errors="replace")
    # Inside a longer text, base64 depends on where the secret starts within a group of three bytes.
    groups = [data[start : len(data) - (len(data) - start) % 3] for start in range(3)]
    encoded = [encode(group).decode() for group in groups for encode in (base64.b64encode, base64.urlsafe_b64encode)]
    return [secret.lower(), secret.upper(), data.hex(), *encoded]


@functools.cache
def _spellings(character: str) -> str:
    """A pattern for one character, escaped up to three times over.

    Each alternative starts with a fixed character, which lets a search skip the rest of a long text.
    """
    code = ord(character)
    percent = "%".join(f"(?:25){{0,2}}(?i:{byte:02x})" for byte in character.encode(errors="replace"))
    names = sorted((name for name, text in html5.items() if text == character), key=len, reverse=True)
    references = "|".join([f"#0{{0,4}}{code};", f"(?i:#x0{{0,4}}{code:x};)", *names])
    after_backslash = f"(?i:[ux]0{{0,3}}{code:x})" + ("" if character.isalnum() else f"|{re.escape(character)}")
    escapes = rf"%{percent}|&(?:amp;){{0,2}}(?:{references})|\\\\{{0,6}}(?:{after_backslash})"
    return f"(?:{escapes}|{re.escape(character)}{'|[+]' if character == ' ' else ''})"


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_LENGTH else text[:_MAX_LENGTH] + "…"
