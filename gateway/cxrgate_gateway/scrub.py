"""Keeps secrets and image data out of text that came from a server."""

import html
import re
from collections.abc import Iterable

_MAX_LENGTH = 400
# Far more than is ever shown, so that what the first cut splits is never seen.
_MAX_READ = 1 << 16
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\/|\\u002[BbFf]|%2[BbFf])"
_IMAGE = re.compile(rf"(?:data:image\\?/[\w.+-]+;base64,|iVBORw0KGgo|/9j/4){_BASE64}*+")
_BLOB = re.compile(rf"(?:{_BASE64}{{60,}}+(?:\\[rn]|\s)*+)+|\\x[0-9a-f]{{2}}(?>.{{0,64}}?\\x[0-9a-f]{{2}}){{7,}}")
_CREDENTIAL = re.compile(
    r"(?<=Bearer )[\w.~+/=-]{12,}|\bsk-[\w*-]{8,}|(?<=://)[^/\s@]+(?=@)|(?:(?<=[?&]key=)|(?<=[?&]api[-_]key=))[^&\s'\"]+"
)
_MARKUP = re.compile(r"<(script|style)\b.*?</\1>|<[^<>]*>", re.DOTALL | re.IGNORECASE)


def scrub(text: str, secrets: Iterable[str] = ()) -> str:
    """A server's message as one short line with no secret or image data, for a log or a database."""
    text = _IMAGE.sub("[image]", _without(text, secrets, shortest=4))[:_MAX_READ]
    if text.lstrip().startswith("<"):
        text = _without(html.unescape(_MARKUP.sub(" ", text)), secrets, shortest=4)
    text = _CREDENTIAL.sub("[secret]", _BLOB.sub("[data] ", text))
    text = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text).split())
    return text if len(text) <= _MAX_LENGTH else text[:_MAX_LENGTH] + "…"


def scrub_reply(text: str, secrets: Iterable[str] = ()) -> str:
    """Removes images and secrets from a reply. Short secrets stay, since a stand-in key such as `none` is a word."""
    return _IMAGE.sub("[image]", _without(text, secrets, shortest=12))


def _without(text: str, secrets: Iterable[str], shortest: int) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= shortest:
            text = text.replace(secret, "[secret]").replace(secret.replace("/", "\\/"), "[secret]")
    return text
