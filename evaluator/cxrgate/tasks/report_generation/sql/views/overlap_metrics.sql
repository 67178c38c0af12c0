-- A row for each run: its word overlap beside that of one constant normal report, and how often it repeats itself.
-- same_text is the share of drafts with the same words as another study's, and commonest_text that of the commonest.
CREATE OR REPLACE VIEW overlap_metrics AS
SELECT
    run, count(rouge_l) AS n,
    corpus_bleu(ngrams) AS bleu, corpus_bleu(normal_ngrams) AS normal_bleu,
    avg(rouge_l) AS rouge_l, avg(normal_rouge_l) AS normal_rouge_l,
    avg((alike > 1)::INTEGER) AS same_text, max(alike) / count(*) AS commonest_text,
    avg((references_alike > 1)::INTEGER) FILTER (reference IS NOT NULL) AS reference_same_text
FROM (
    SELECT
        *,
        count(*) OVER (PARTITION BY run, text_key(scored_text)) AS alike,
        count(*) OVER (PARTITION BY run, text_key(reference)) AS references_alike
    FROM stored_drafts
    JOIN stored_reference_reports USING (run, case_id)
) AS drafts
GROUP BY run;
