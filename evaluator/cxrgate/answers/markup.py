"""From a raw reply to plain text: reasoning dropped, mark-up removed, and each boxed answer marked.

Every pattern here either cannot backtrack or has a bounded reach, which keeps a reply's cost linear in its length.
"""

import re
import unicodedata

# A box is any mark-up that means "this is the answer": \boxed{}, <answer>, GLM's tokens, a JSON value.
BOX_OPEN, BOX_CLOSE = "\x02", "\x03"

# One search holds the interpreter until it ends, which over megabytes would stall the whole run, and Ctrl-C too.
MOST_READ = 100_000

_THOUGHT = r"(?:\w{1,12}:)?(?:think|thinking|thoughts?|reason|reasoning|analysis|reflection|scratchpad)"
_REASONING_EDGE = re.compile(
    rf"""(?=<[\w/|]|\[[t/]|◁|assistantf)  # spares most characters the alternatives below
    (?: (?P<open> <{_THOUGHT}(?:\s[^<>]{{0,80}})?> | \[think\] | ◁think▷ | <unused94>
                 | <\|begin_of_thought\|> | <\|start_thinking\|> | <\|channel\|?>\s?(?:analysis|commentary|thought) )
        | </{_THOUGHT}\s?> | \[/think\] | ◁/think▷ | <unused95> | <\|end_of_thought\|> | <\|end_thinking\|>
        | <\|channel\|>\s?final | <channel\|> | assistantfinal )""",
    re.IGNORECASE | re.VERBOSE,
)
_ANSWER_NAME = (
    r"(?:(?:final|correct(?:ed)?|selected|revised)[ _-]?)?answers?(?:[ _-]?(?:index|number|letter|option|choice)s?)?"
)
_TAGGED = re.compile(
    rf"(?P<open><{_ANSWER_NAME}>|\[answer\]|<\|begin_of_box\|>)|</{_ANSWER_NAME}>|\[/answer\]|<\|end_of_box\|>",
    re.IGNORECASE,
)
_JSON_VALUE = re.compile(
    rf"""(["']){_ANSWER_NAME}\1\s*+:\s*+
        ( \[[^\[\]]{{0,600}}+\] | \{{[^{{}}]{{0,600}}+\}} | "(?:[^"\\]|\\.){{0,600}}+" | '[^']{{0,600}}+' | [\w.+-]++ )
        (?=\s*+(?:,\s*+["'}}]|\}}))""",
    re.IGNORECASE | re.VERBOSE,
)
_JSON_REMARK = re.compile(r'"\w++"\s*+:\s*+"(?>[^"\\]|\\.)*+"')
_JSON_KEY = re.compile(r"""["']\w++["']\s*+:""")
_LATEX_STYLE = re.compile(r"\\(?:text(?:bf|it|rm|tt|sf)?|math(?:bf|it|rm|tt|sf)|bm|boldsymbol|mbox)\s?\{([^{}]*+)\}")
_LATEX_BOX = re.compile(r"\\(?:boxed|fbox)\s?\{((?:[^{}]|\{[^{}]{0,100}+\}){0,600}+)\}")
_LATEX_SPACE = re.compile(r"\\(?:[ ,;:!()\[\]]|q?quad\b|left\b|right\b|displaystyle\b)")
_LINE_BREAK = re.compile(
    r"""\r\n? | [\u2028\u2029\x0b\x0c\x85] | ```(?:[a-z]++(?=\r?\n))? | <\|[^<>|]{1,40}+\|> | <unused\d++>
      | </?(?:br|p|li|ul|ol|div|h[1-6]|s|eos|pad|end_of_\w{1,20}+|response|output|result|solution|explanation)\s?/?>""",
    re.IGNORECASE | re.VERBOSE,
)
_DECORATION = re.compile(
    r"~~[^~\n]{1,200}+~~|</?(?:b|i|u|em|strong|code|mark|span)>|[*`$\\\u200b-\u200f\u2060\ufeff\ufe0f\u20e3✅✔✓👉]"
)
_NEIGHBOURING_BOXES = re.compile(rf"{BOX_CLOSE}( *+(?:[,;&/] *+)?(?:(?:and|or) *+)?){BOX_OPEN}")
_LOOKALIKES = re.compile("[‘’“”「」【】。、‐‑‒–−_\t\x02\x03]")
_PLAIN_FORMS = dict(zip("‘’“”「」【】。、‐‑‒–−_\t\x02\x03", '\'\'""""[].,-----_   ', strict=True))


def readable_text(reply: str) -> tuple[str, bool]:
    """The plain text outside the reasoning, and whether that is all of it and not just the end of a runaway reply."""
    said = drop_reasoning(reply).strip()
    return plain_text(said[-MOST_READ:]), len(said) <= MOST_READ


def drop_reasoning(reply: str) -> str:
    """What the model said outside its reasoning blocks."""
    said: list[str] = []
    position, reasoning = 0, False
    for edge in _REASONING_EDGE.finditer(reply):
        if not reasoning:
            # A closing tag alone means that the chat template opened the block: all before it was reasoning.
            if edge["open"]:
                said.append(reply[position : edge.start()])
            else:
                said.clear()
        position, reasoning = edge.end(), bool(edge["open"])
    if not reasoning:
        said.append(reply[position:])
    return "\n".join(said)


def plain_text(text: str) -> str:
    """The text without its mark-up, each box between BOX_OPEN and BOX_CLOSE."""
    text = _LOOKALIKES.sub(lambda found: _PLAIN_FORMS[found[0]], _fold_widths(text))
    text, json_answers = _JSON_VALUE.subn(_json_box, text)
    if json_answers:
        text = _JSON_REMARK.sub("", text)
    text = _TAGGED.sub(lambda tag: BOX_OPEN if tag["open"] else BOX_CLOSE, text)
    if "\\" in text:
        text = _LATEX_STYLE.sub(r"\1", _LATEX_STYLE.sub(r"\1", text))
        text = _LATEX_SPACE.sub(" ", _LATEX_BOX.sub(rf"{BOX_OPEN}\1{BOX_CLOSE}", text))
    text = _DECORATION.sub("", _LINE_BREAK.sub("\n", text)).replace("_", " ")
    return _NEIGHBOURING_BOXES.sub(r" \1", text).strip()


def _fold_widths(text: str) -> str:
    # Character by character, because normalising a whole string is quadratic in a run of combining marks.
    if text.isascii():
        return text
    return text.translate({ord(character): unicodedata.normalize("NFKC", character) for character in set(text)})


def _json_box(found: re.Match[str]) -> str:
    value = _JSON_KEY.sub("", found[2]).replace("\\n", " ")
    return f"\n{BOX_OPEN}{' '.join(value.split())}{BOX_CLOSE}\n"
