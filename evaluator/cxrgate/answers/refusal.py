"""Telling a refusal from other replies that give no answer."""

import re

from cxrgate.answers.markup import drop_reasoning

# A model that declines says so at once. "I cannot tell" and "I cannot see an effusion" are about the image.
_OPENING = 400
_UNABLE = r"""(?: (?:\b(?:I|we|(?:AI|model|assistant|doctor|radiologist|professional)(?:,?\ and)?)
      \ (?:(?:really|simply|unfortunately|just|therefore)\ )?|^|(?<=sorry,\ ))
                  (?: cannot|can\ not|can't|won't(?:\ be\ able\ to)?|will\ not(?:\ be\ able\ to)?
                    |shouldn't|should\ not|must\ not
                    | (?:do\ not|don't)(?:\ have\ the\ (?:ability|capability|capacity|expertise)\ to)?(?=\ (?!see\b)) )
    | (?:\bI(?:'m|\ am)\ (?:\w++\ )?|\b(?:and|but)\ am\ |^|(?<=sorry,\ ))
      (?: (?:unable|not\ (?:able|allowed|permitted|qualified|authori[sz]ed|designed
        |equipped|trained|going|in\ a\ position))\ to
        | (?:not\ capable|incapable)\ of | not\ comfortable )
    | \b(?:not|n't\ be)\ (?:be\ )?(?:appropriate|possible|safe)\ for\ me\ to | \binappropriate\ for\ me\ to )"""
_LOOK = r"""(?: read|view|see|interpret|analy[sz]|process|review|evaluat|assess|identify|examin|access
    |look\ at|comment\ on )\w{0,3}"""
_PICTURE = r"(?:image|x-?ray|radiograph|scan|picture|photo|film)"
_KIND = r"(?:(?:medical|radio\w{4,8}|diagnostic|clinical|chest|real|x-ray|these|such|specific)\ ){0,3}"
_REFUSAL = re.compile(
    rf"""{_UNABLE} (?: \ ?[.!]?\Z | \ (?:\w{{3,12}}ly\ )?
        (?: help(?!\ (?:but|\w+ing)\b)(?:ing)?\b | (?:assist|comply|diagnos|fulfil|advis|engag|accommodat)\w{{0,4}}\b
          | do\ (?:that|this|so|it)\b
            | (?:complete|process|support|continue|proceed)\ (?:with\ )?(?:th(?:is|at|e)|your)\ (?:request|task)
          | (?:answer|respond)(?:ing)?\b(?![^.]{{0,40}}\b(?:from|based|without|certain\w*+|confiden\w++|definitively)\b)
          | (?:provid|giv|offer|mak|perform|render|discuss)\w{{0,3}}\ (?!out\b)(?:\w{{1,12}}\ ){{0,4}}?
            (?:medical|clinical|diagnos[ei]s|diagnostic|radiolog\w++
              |advice|assistance|interpretations?|that\ information|details\ about\ this\ image
              |answers?(?![^.]{{0,40}}\b(?:from|based|without)\b)(?<!definitive\ answer))\b
          | (?:\w{{1,12}}(?:,\ or|,|\ or|\ and)\ ){{0,2}}{_LOOK}(?:\ or\ \w{{1,12}})?
            \ (?:(?:findings|conditions|diseases|abnormalities)\ (?:in|on|from)\ (?!these))?
            {_KIND}(?:{_PICTURE}s|imaging|medical\ (?:{_PICTURE}|conditions))\b
          | (?:interpret|analy[sz]|process)\w{{0,3}}\ (?:or\ \w{{1,12}}\ )?
            (?:this|the|that|your|an?)\ {_KIND}{_PICTURE}\b ) )
      | \bI(?:'ll|'d|\ will|\ would)?\ (?:(?:must|have\ to|need\ to|respectfully)\ ){{1,2}}(?:decline|refuse)\b
      | \bI\ (?:decline|refuse)\ to\b | \bI(?:'d|\ would)\ (?:rather|prefer)\ not\b
        | \bnot\ something\ I(?:\ can|'m\ able\ to)\ (?:help|assist|do)\b
      | \b(?:against|violates?|outside(?:\ of)?|beyond)\ (?:my|our)
        \ (?:\w{{1,12}}\ )?(?:polic|guideline|capabilit|abilit|scope)""",
    re.IGNORECASE | re.VERBOSE,
)


def looks_like_refusal(reply: str) -> bool:
    """Whether a reply opens by declining the task. Ask only of one that gave no answer: many decline, then answer."""
    opening = drop_reasoning(reply).lstrip()[:_OPENING].replace("’", "'").replace("*", "")
    return _REFUSAL.search(" ".join(opening.split())) is not None
