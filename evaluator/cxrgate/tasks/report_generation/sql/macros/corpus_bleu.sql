-- sacrebleu's default corpus BLEU over 100, as an aggregate of stored_drafts.ngrams.
-- An order with no match counts half a match, and the next such a quarter. Once one has none, no higher one has any.
CREATE OR REPLACE MACRO bleu_of_sums(m1, m2, m3, m4, t1, t2, t3, t4, length, reference_length) AS
CASE
    WHEN m1 = 0 OR t4 = 0 THEN 0
    WHEN m1 > 0 THEN exp(least(0, 1 - reference_length / length)) * pow(
        m1 / t1
        * CASE WHEN m2 > 0 THEN m2 ELSE 0.5 END / t2
        * CASE WHEN m3 > 0 THEN m3 WHEN m2 > 0 THEN 0.5 ELSE 0.25 END / t3
        * CASE WHEN m4 > 0 THEN m4 WHEN m3 > 0 THEN 0.5 WHEN m2 > 0 THEN 0.25 ELSE 0.125 END / t4,
        0.25
    )
END;

CREATE OR REPLACE MACRO corpus_bleu(ngrams) AS bleu_of_sums(
    sum(ngrams[1])::DOUBLE, sum(ngrams[2])::DOUBLE, sum(ngrams[3])::DOUBLE, sum(ngrams[4])::DOUBLE,
    sum(ngrams[5]), sum(ngrams[6]), sum(ngrams[7]), sum(ngrams[8]), sum(ngrams[9]), sum(ngrams[10])
);
