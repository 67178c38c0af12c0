"""Finding the places where a reply declares its answer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from cxrgate.answers.markup import BOX_CLOSE, BOX_OPEN

_QUALITY = r"(?:final|correct|right|best|selected|chosen|(?:most\ )?(?:appropriate|accurate|likely))"
_NOUN = (
    rf"(?:answer(?:s|\(s\))?|{_QUALITY}\ ++(?:option|choice|selection|response)(?:s|\(s\))?|my\ (?:choice|selection))"
)
_CUE = re.compile(
    rf"""{BOX_OPEN}
      | (?<![^\W\d]) (?:{_QUALITY}\ ++){{0,2}} {_NOUN} (?:\ (?:option|choice|number|letter)s?(?=\ ?:))?
        (?: (?P<label> (?:\ \([a-z\ ]{{1,30}}+\)(?=:))? ["'\])]?\ *+(?:[:=|→—]|->|=>|-(?=\s)|(?=\n)) )
          | (?:\ (?:to|for)\ (?:the|this|your)\ question|\ here|\ therefore)?
            \ ++(?:is|are|(?:would|should|must|will)\ be|remains)\b
            (?:,?\ (?:therefore|thus|clearly|definitely),?)?\ *+:?
          | \ ++(?=[(\[]?\d++[)\]]?\.?\ *+(?:\n|\Z)) )
      | \bI(?:'d|'ll|\ would|\ will)?\ (?:choose|chose|select|pick|go\ with)\b\ *+:?
      | (?:答案|정답)\ *+(?:[是为為은]\ *+:?|:)""",
    re.IGNORECASE | re.VERBOSE,
)
_REACH = 120
_SENTENCE_BREAK = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?]\s|\n")
_HEADING = re.compile(r"[\W\d]*+(?>(?:my|the|so|therefore|thus|revised|updated|corrected)\b\W*+)*+", re.IGNORECASE)
_NOT_A_DECLARATION = re.compile(
    r"""(?: \be\.g\.? | \b(?:example|instance|such\ as|like|wrong|incorrect|other|another|alternative|previous|earlier
                           |initial|original|whether|(?:not|n't)\ (?:think|believe|say)(?:\ that)?) ) \W*+(?:the\ )?\Z
      | \b(?:format|form|line|with|write|as)\b[\ :]*+["'] \Z
      | \b(?:if|unless|otherwise)\b [^:]*+ \Z""",
    re.IGNORECASE | re.VERBOSE,
)
_IN_DOUBT = re.compile(
    r"\b(?:or|not|either|maybe|perhaps|possibly|probably|possible|(?:might|may|could) be)\b[ \"'(]*+(?:the )?\Z"
    r"|\bor\s*+\Z",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    r"""\W*+ (?: [NX](?:\ ?,\ ?[MNY])?
              | (?>(?:your|the|option|selected|final|short)\ )*+
                (?:answer|number|letter|option|choice)s?(?:\(s\)|\ here)? )
        (?:["'>\]}\x03]|\.?\ *+(?:\n|\Z))""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Declaration:
    text: str
    """From the cue to the next cue."""
    start: int
    """Where that text begins in the reply."""
    firm: bool
    """A box, a heading or a label that starts a sentence. Other cues may be prose: "This answer is based on…"."""
    doubted: bool
    """The cue itself was hedged, as in "… or Answer: 2"."""


def is_placeholder(text: str) -> bool:
    """Whether the text is the blank of a format instruction, such as "N" or "<your answer>"."""
    return _PLACEHOLDER.match(text) is not None


def declarations(text: str) -> Iterator[Declaration]:
    """The declarations in plain text, last first, without examples, conditions and restated instructions."""
    cues = list(_CUE.finditer(text))
    end = len(text)
    for cue in reversed(cues):
        following, end = text[cue.end() : end], cue.start()
        nearby = text[max(0, end - _REACH) : end]
        before = _SENTENCE_BREAK.split(nearby)[-1]
        boxed = cue[0] == BOX_OPEN
        if is_placeholder(following) or _NOT_A_DECLARATION.search(before):
            continue
        firm = boxed or (cue["label"] is not None and _HEADING.fullmatch(before) is not None)
        doubted = _IN_DOUBT.search(nearby) is not None
        yield Declaration(following.replace(BOX_CLOSE, BOX_CLOSE + " "), cue.end(), firm, doubted)
