-- Each draft's ROUGE-L, and whether another study's draft has the same words.
CREATE OR REPLACE VIEW values_overlap AS
SELECT run, case_id, 'rouge_l' AS metric, rouge_l AS value, false AS is_share, 'higher' AS better, true AS is_measured
FROM stored_reference_reports
LEFT JOIN stored_drafts USING (run, case_id)
WHERE reference IS NOT NULL
UNION ALL
SELECT
    run, case_id, 'same_text',
    CASE WHEN scored_text IS NOT NULL THEN (count(*) OVER (PARTITION BY run, text_key(scored_text)) > 1)::INTEGER END,
    true, 'lower', false
FROM stored_reference_reports
LEFT JOIN stored_drafts USING (run, case_id);
