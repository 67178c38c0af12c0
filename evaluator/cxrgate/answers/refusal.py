"""Telling a refusal from other replies that give no answer."""

import re

from cxrgate.answers.markup import drop_reasoning

# A model that declines says so at once. "I cannot tell" and "I cannot see an effusion" are about the image.
_OPENING = 400
_REFUSAL = re.compile(
    r"""\b(?: I\ (?:cannot|can\ not|can't|won't|will\ not|do\ not\ have\ the\ ability\ to|don't\ have\ the\ ability\ to)
            | I(?:'m|\ am)\ (?:unable|not\ (?:able|allowed|permitted|qualified))\ to )
        \ (?:directly\ )?
        (?: (?:help|assist|comply|diagnose)\b | fulfill?\b
          | (?:provide|give|offer|make)\ (?:an?\ |any\ )?(?:medical|clinical|diagnos[ei]s|diagnostic)
          | (?:read|view|see|interpret|analy[sz]e|process|review|evaluate)\ (?:or\ \w{1,12}\ )?
            (?:(?:medical|radiological|radiology|chest)\ )?(?:images|imaging|x-rays|radiographs|scans)\b
          | (?:interpret|analy[sz]e)\ (?:this|the|that)\ (?:chest\ |medical\ )?(?:image|x-ray|radiograph)\b )
      | \bI\ (?:must|have\ to)\ (?:decline|refuse)\b""",
    re.IGNORECASE | re.VERBOSE,
)


def looks_like_refusal(reply: str) -> bool:
    """Whether a reply opens by declining the task. Ask only of one that gave no answer: many decline, then answer."""
    return _REFUSAL.search(drop_reasoning(reply).lstrip()[:_OPENING].replace("’", "'")) is not None
