"""Whether a reply goes on to take back its answer. What it puts in its place is never guessed."""

import re
from collections.abc import Callable, Iterator

from cxrgate.answers.selection import Selection

Reader = Callable[[str], Selection | None]

_START = r"(?:^|(?<=[.!?;:,(\n—\x03-]))\s{0,3}+(?:(?:but|oh|ah|hmm+|well|so|and)\b\W{1,3}+){0,2}"
_PAUSE = r"(?=\ ?(?:[.,;:!)\n—-]|\Z))"
_SUDDEN = r"(?:wait|actually|hold\ on|sorry|oops|on\ second\ thoughts?)"
_WITHDRAWAL = rf"""
      \bI(?:'d|'ll|\ (?:must|have\ to|need\ to|want\ to|would|will|now|hereby)){{0,2}}
        (?:\ like\ to)?\ (?:withdraw|retract)\b
    | \btake\ (?:that|it|this)\ back\b | \btake\ back\ (?:my|that|the\ answer)\b
    | \bI(?:'ve|\ have)?\ (?:was\ (?:wrong|mistaken|incorrect)|made\ an?\ (?:mistake|error)|mis(?:spoke|read)
                            |stand\ corrected|no\ longer\ (?:think|believe|stand))\b
    | (?<!n't\ )(?<!not\ )\b(?:chang|revis|correct|amend|updat|retract|withdraw)(?:e|ed|ing)?
      \ (?:my\ (?:answer|mind|choice)|myself)\b
    | \b(?:I(?:'m|'d|'ll|\ am|\ will|\ would|\ must)?(?:\ (?:like|need|want)\ to)?|let\ me)
      \ (?:chang|revis|correct|amend)(?:e|ing)?\ (?:that|this|it)\b
    | \b(?:scratch|strike|disregard|ignore|forget|cancel)\ (?:that{_PAUSE}|(?:my|the)\ (?:\w++\ )?answer|the\ above)
    | \b(?:that|this|my|the\ (?:above|previous))\ (?:\w++\ )?answer\ (?:is|was)
      (?:\ (?:wrong|incorrect|withdrawn|retracted|a\ mistake)|(?:\ not|n't)\ (?:right|correct))
    | \bI\ got\ (?:that|this|it)\ wrong\b | {_START}I(?:'m|\ am)\ (?:wrong|mistaken){_PAUSE}
    | \bI\ can(?:not|'t)\ stand\ by\ (?:that|this|it|my)\b | {_START}disregard{_PAUSE}
    | \b(?:disregard|ignore)\ (?:my|the)\ (?:previous|last|earlier|first)\ (?:response|reply|line|choice)\b
    | {_START}{_SUDDEN}\W{{1,3}}+
      (?: I\ can(?:not|'t)\ (?:tell|say|decide|determine|answer)(?:{_PAUSE}|\ (?:this|that|it)(?:{_PAUSE}|\ from))
        | I\ can(?:not|'t)\ (?:see|view)\ (?:the|any)\ image | none\ of\ (?:these{_PAUSE}|the\ (?:options|above)) )
    | \bthat(?:\ was\ (?:wrong|incorrect)|(?:'s|\ is|\ was)\ an?\ (?:mistake|typo)|\ was\ an\ error)
    | \bmy\ (?:mistake|bad|error)\b | \bnever\ ?mind\b | \bactually,?\ I(?:'m|\ am)\ (?:not\ sure|unsure){_PAUSE}
    | \b(?:(?:wait|actually|sorry|oops|hmm+)\W{{1,4}}+no|no\W{{1,4}}+(?:wait|sorry)|no,?\ actually){_PAUSE}
    | {_START}(?:correction|erratum|retraction|retracted|withdrawn){_PAUSE}"""
_SECOND_THOUGHT = rf"""{_START}(?: (?:wait|nope|sorry|oops|apologies|edit|update|revised|corrected|rather|hmm+){_PAUSE}
    | (?:actually|or\ rather|hold\ on|hang\ on|I\ meant?
        |I\ apologi[sz]e|(?:apologies|sorry)\ for|I\ was\ too\ (?:hasty|quick)|I\ now\ (?:think|believe|see)
        |reconsidering|re-?evaluating|second\ thoughts?|after\ looking\ (?:again|closer|more)
        |make\ (?:that|it)|let\ me\ re(?:consider|think|vise|-?check|-?examine))\b
    | (?:on|upon|after)\ (?:an?\ )?(?:reflection|reconsider\w++|re-?\ ?(?:view|examin|evaluat|read)\w*+
      |(?:second|closer|further)\ \w++)
    | (?:looking|thinking)\ (?:at\ it\ )?(?:again|closer|more\ \w++) )"""
_FLAGS = re.IGNORECASE | re.VERBOSE
_WITHDRAWS = re.compile(_WITHDRAWAL, _FLAGS)
_RECONSIDERS = re.compile(f"{_WITHDRAWAL}|{_SECOND_THOUGHT}", _FLAGS)
# These prove nothing by themselves, so they count only in a sentence that is nothing else but another option.
_SWAPS = re.compile(
    rf"""(?!\A){_START}
      (?: (?: (?:no|er+m?|um+|instead|in\ fact|typo|revision|scratch\ \w++)\ ?[,:—-]
            | (?:changed|corrected|revised|switched)\ to | or\ is\ it | really\ it(?:'s|\ is) | final\ \w++:
            | the\ (?:correct|right|final)\ (?:one|diagnosis|finding)\ is | the\ diagnosis\ is )
          \ (?P<led>[^.!?;\n]{{1,80}}+)
        | (?:(?<=[.!\n])|(?<=[.!]\ ))(?P<followed>[^.!?;,\n]{{1,80}}?)(?:,?\ instead|,\ sorry)(?=[.!\n]|\Z) )""",
    _FLAGS,
)
_SAYS_YES_OR_NO = re.compile(
    rf"""{_START}(?:{_SUDDEN}\W{{1,3}}+){{1,2}}
      (?: (?P<no> there(?:'s|\ is|\ are)(?:\ no|\ none|\ not|n't) | I\ (?:(?:do\ not|don't)\ see|see\ no)
                | it(?:'s|\ is)\ (?:absent|not\ present) )\b
        | (?: there(?:'s|\ is)\ (?:one|an?) | I\ do\ see | it(?:'s|\ is)\ present )\b )""",
    _FLAGS,
)
_OBJECTS = re.compile(rf"{_START}(?:(?:however|but|although|though|yet|in\ fact)\b|no{_PAUSE})", _FLAGS)
_MAY_TAKE_SIDES = re.compile(r"n't|\b(?:not|cannot|it|that|this|actually|be|have|with|to|I|still)\b", re.I)
_CALLED_WRONG = re.compile(
    r"""\b(?:that|this|it)
      (?: (?:'s|\ is|\ was)(?:\ (?:wrong|incorrect)|(?:\ not|n't)\ (?:right|correct))
        | \ (?:can(?:not|'t)\ be|does(?:\ not|n't)\ (?:seem|look))\ (?:right|correct) )\W*+\Z""",
    _FLAGS,
)
_CLAUSE_END = r"[.!?;:]++(?:\s|\Z)|\.\.++|[\n—]|\s-++\s|\b(?=(?:because|since|given|rather than|instead of)\b)"
_CLAUSE_ENDS = {False: re.compile(rf"{_CLAUSE_END}|,", re.I), True: re.compile(rf"{_CLAUSE_END}|,(?= not\b)", re.I)}
_VERDICT = re.compile(
    r"""\ (?: (?P<against> (?:is|was|are)(?:\ (?:wrong|incorrect|a\ mistake|ruled\ out|excluded)
      |(?:\ not|n't)\ (?:right|correct)) | can(?:not|'t)\ be\ (?:right|correct) )
            | (?:is|are|seems|fits|would\ be)\ (?:(?:the|a|more|most|much)\ ){0,2}
              (?:correct|right|better|best|likely|appropriate|accurate|answer)(?:\ (?:answer|option|choice|fit|one))?
            | instead | stands | after\ all | it\ is ) (?:\ here|\ now)? \W*+\Z""",
    _FLAGS,
)
_ASSERTS = re.compile(
    r"""(?: \b(?:it|that|this)(?:'s|\ is)(?:\ (?:actually|really|in\ fact|definitely|clearly|still))? | \bis\ actually
          | \b(?:should|must|has\ to)\ (?:be|have\ been|have\ said) | \b(?:go|going|stay|stick)\ with
            | \bmake\ (?:that|it)
          | \b(?:change|changing|switch|switching)\ (?:it\ |that\ )?to | \bI\ (?:meant?|prefer|favou?r)
            | \bI(?:'d|\ would)\ say
          | \bstill ) \ \Z""",
    _FLAGS,
)
_DENIES = re.compile(
    r"(?:\A\W*+(?:so |and )?not|\b(?:it|that|this)(?:(?:'s| is) not| isn't| can(?:not|'t) be)) \Z", re.I
)
_NEGATED = re.compile(r"\b(?:not|no|nor|never|without|than|instead of|rul\w++ out|exclud\w++)\b|n't\b", re.I)
_OPENS_DENIAL = re.compile(r"\b(?:no|without) \w", re.I)
_LEADS_TO_LABEL = re.compile(
    r"(?:\A|[^\w\s]|\b(?:is|be|to|with|say|not|also|actually|rather|think|believe|choose|towards?))\s*+\Z", re.I
)
_WORD_START = re.compile(r"(?<!\S)\S")
_OPPOSITES = {"left": "right", "right": "left", "upper": "lower", "lower": "upper"}
_SIDE = re.compile(rf"\b(?:{'|'.join(_OPPOSITES)})\b")
_TURNS = re.compile(rf"(?!\A){_START}(?:{_SUDDEN}\b|no{_PAUSE})", _FLAGS)
_REACH = 8000  # characters read at each end of a long remainder
_LONGEST_NAME = 12  # words


def withdraws(rest: str, chosen: frozenset[int], read: Reader, *, multiple: bool) -> bool:
    """Whether `rest`, which is the reply from its answer on, ends with that answer no longer standing."""
    rest = _both_ends(rest)
    reconsidered, objected = (
        found.start() if (found := cue.search(rest)) else len(rest) for cue in (_RECONSIDERS, _OBJECTS)
    )
    withdrawals = [found.span() for found in _WITHDRAWS.finditer(rest)]
    withdrawals += _replacements(rest, chosen, read)
    withdrawn, start, in_denial = False, 0, False
    for boundary in _CLAUSE_ENDS[multiple].finditer(rest + "\n"):
        clause, end = rest[start : boundary.start()].rstrip(), boundary.start()
        in_doubt, in_dispute = end > reconsidered and not in_denial, end > min(reconsidered, objected)
        ends_sentence = boundary[0][:1] in (".", "!", ";", "\n")
        if (
            any(first < end and last > start for first, last in withdrawals)
            or (in_dispute and _CALLED_WRONG.search(clause))
            or (start and ends_sentence and not multiple and _is_rejected(clause, chosen, read))
        ):
            withdrawn = True
        elif start and (stance := _stance(clause, chosen, read, in_doubt=in_doubt, in_dispute=in_dispute)) is not None:
            withdrawn = not stance
        # The denial in "no nodule, mass, or effusion" reaches over the commas.
        in_denial = boundary[0] == "," and (in_denial or _OPENS_DENIAL.search(clause) is not None)
        start = boundary.end()
    return withdrawn


def _replacements(rest: str, chosen: frozenset[int], read: Reader) -> Iterator[tuple[int, int]]:
    """Where another option is put in the answer's place, as by "No, D." or, after Yes, "Wait, there is no effusion"."""
    texts = [(found, found["led"] or found["followed"]) for found in _SWAPS.finditer(rest)]
    texts += [(found, "No" if found["no"] else "Yes") for found in _SAYS_YES_OR_NO.finditer(rest)]
    for found, text in texts:
        other = read(text.removeprefix("a ").removeprefix("an "))
        # "Is it bilateral? No, left" answers another question.
        is_asked = rest[: found.start() + 1].rstrip().endswith("?")
        if other and not other.explained and other.numbers - chosen and not is_asked:
            yield found.span()


def _is_rejected(clause: str, chosen: frozenset[int], read: Reader) -> bool:
    """A bare "B is wrong". With a reason, it may say why B was chosen as the false statement."""
    verdict = _VERDICT.search(clause)
    named = read(clause[: verdict.start()]) if verdict and verdict["against"] else None
    return bool(named and named.labelled and not named.explained and named.numbers == chosen)


def _stance(clause: str, chosen: frozenset[int], read: Reader, *, in_doubt: bool, in_dispute: bool) -> bool | None:
    """Whether a clause upholds the answer, or None if it takes no side.

    Explanations name other options too, so the less a reply has reconsidered, the plainer a clause must be.
    """
    if not in_dispute and not _MAY_TAKE_SIDES.search(clause):
        return None
    verdict = _VERDICT.search(clause) if in_dispute else None
    clause = clause[: verdict.start()] if verdict else clause
    for word in list(_WORD_START.finditer(clause))[-_LONGEST_NAME:]:
        before = clause[max(0, word.start() - 80) : word.start()]
        asserted, denied = _ASSERTS.search(before), _DENIES.search(before)
        if not (in_doubt or verdict or asserted or denied):
            continue
        named = read(clause[word.start() :])
        if not named or not named.numbers or named.explained:
            continue
        if not (named.named or asserted or denied or _LEADS_TO_LABEL.search(before)):
            return None  # "in zone 2"
        if denied or _NEGATED.search(before) or (verdict and verdict["against"]):
            return False if named.numbers & chosen and (denied or in_dispute) else None
        if named.numbers == chosen:
            return True if asserted or verdict else None
        return False if in_dispute or named.labelled else None
    return None


def withdraws_short_answer(rest: str, is_answer: Callable[[str], bool]) -> bool:
    """With no options, any short clause that follows a second thought may be another answer."""
    rest = _both_ends(rest)
    second_thought = _RECONSIDERS.search(rest)
    if _turns_to_opposite(rest, is_answer):
        return True
    withdrawn = _WITHDRAWS.search(rest) is not None
    if second_thought and not withdrawn:
        following = _CLAUSE_ENDS[True].split(rest[second_thought.end() :].lstrip(" ,.:;!—-\n"))[0]
        withdrawn = not is_answer(following) and (
            len(following.split()) <= 3 or _CALLED_WRONG.search(following) is not None
        )
    for clause in _CLAUSE_ENDS[False].split(rest)[1:]:
        for word in _WORD_START.finditer(clause):
            before, after = clause[max(0, word.start() - 80) : word.start()], clause[word.start() :]
            if _DENIES.search(before) and is_answer(after):
                withdrawn = True
            elif second_thought and _ASSERTS.search(before) and not _NEGATED.match(after):
                withdrawn = not is_answer(after)
    return withdrawn


def _turns_to_opposite(rest: str, is_answer: Callable[[str], bool]) -> bool:
    """As in "left. No, it is on the right", with the answer never named again."""
    turn = _TURNS.search(rest)
    following = rest[turn.end() :].casefold() if turn else ""
    sentence = re.split(r"[.!?\n]", following.lstrip(" ,.!"))[0]
    return (
        any(is_answer(_OPPOSITES[word]) for word in _SIDE.findall(sentence))
        and not _NEGATED.search(sentence)
        and not any(map(is_answer, _SIDE.findall(following)))
    )


def _both_ends(text: str) -> str:
    return text if len(text) <= 2 * _REACH else f"{text[:_REACH]}\n{text[-_REACH:]}"
