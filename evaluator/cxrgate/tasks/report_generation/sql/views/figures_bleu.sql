-- Corpus BLEU, over the studies that have a reference.
CREATE OR REPLACE VIEW figures_bleu AS
SELECT
    run, subgroup_by, subgroup, 'bleu' AS metric, 'higher' AS better, corpus_bleu(ngrams) AS value,
    count(ngrams) AS n, count(ngrams) / count(*) AS coverage, count(DISTINCT cluster) FILTER (ngrams IS NOT NULL) AS patients
FROM stored_reference_reports
JOIN case_groups USING (run, case_id)
LEFT JOIN stored_drafts USING (run, case_id)
WHERE reference IS NOT NULL
GROUP BY run, subgroup_by, subgroup;
