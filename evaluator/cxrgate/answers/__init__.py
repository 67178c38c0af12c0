"""Reading a model's reply. The rules are in docs/answers.md."""

from cxrgate.answers.careful import read_careful
from cxrgate.answers.published import read_published
from cxrgate.answers.refusal import looks_like_refusal
from cxrgate.answers.short import read_short_answer, short_answer_key

__all__ = ["looks_like_refusal", "read_careful", "read_published", "read_short_answer", "short_answer_key"]
