"""What BLEU and ROUGE-L need of one report, from their standard packages."""

from functools import cache
from typing import Any

from cxrgate.store import Row
from cxrgate.tasks.report_generation.options import Section

_FINDINGS = (
    "The heart size and mediastinal contours are within normal limits. The lungs are clear. There is no focal "
    "consolidation, pleural effusion or pneumothorax. No acute bony abnormality."
)
_IMPRESSION = "No acute cardiopulmonary abnormality."
NORMAL_REPORT: dict[Section, str] = {
    "findings": _FINDINGS,
    "impression": _IMPRESSION,
    "both": f"Findings: {_FINDINGS} Impression: {_IMPRESSION}",
}


@cache
def _scorers() -> tuple[Any, Any]:
    from rouge_score.rouge_scorer import RougeScorer
    from rouge_score.tokenizers import DefaultTokenizer
    from sacrebleu.metrics.bleu import BLEU

    # Left to choose its own tokenizer, RougeScorer logs through absl, which sets up the root logger.
    return BLEU(effective_order=True), RougeScorer(["rougeL"], tokenizer=DefaultTokenizer(use_stemmer=False))


def overlap(text: str, reference: str) -> Row:
    """Corpus BLEU follows from the sums of `ngrams`: four counts of matches, four of n-grams, and the two lengths."""
    bleu, rouge = _scorers()
    counted = bleu.sentence_score(text, [reference])
    return {
        "ngrams": [*counted.counts, *counted.totals, counted.sys_len, counted.ref_len],
        "rouge_l": float(rouge.score(reference, text)["rougeL"].fmeasure),
    }
