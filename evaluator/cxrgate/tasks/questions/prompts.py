"""What a model is told besides the question itself."""

from dataclasses import replace
from string import ascii_uppercase

from cxrgate.task.questioning import Question


def label(number: int, letters: bool) -> str:
    return ascii_uppercase[number - 1] if letters else str(number)


def with_instruction(question: Question, *, list_options: bool) -> Question:
    """The instruction shows no example answer, which a weak model would copy."""
    kind = "letter" if question.letters else "number"
    parts = [question.text]
    if question.options and list_options:
        listed = (f"({label(number, question.letters)}) {text}" for number, text in enumerate(question.options, 1))
        parts.append("\n".join(["Options:", *listed]))
    if not question.options:
        parts.append('End your reply with a line "Answer: <short answer>", in as few words as you can.')
    elif question.multiple:
        parts.append(f'Choose every option that applies. End your reply with a line "Answer: <{kind}s>", using commas.')
    else:
        parts.append(f'Choose one option. End your reply with a line "Answer: <{kind}>".')
    return replace(question, text="\n\n".join(parts))
