-- All studies; errors are counted for each report
SELECT
    metric, metrics.n, value, low, high, coverage,
    CASE metric WHEN 'bleu' THEN normal_bleu WHEN 'rouge_l' THEN normal_rouge_l END AS constant_report, judge_score
FROM metrics
LEFT JOIN overlap_metrics USING (run)
WHERE run = $run AND class IS NULL AND group_by IS NULL
    AND (metric IN ('bleu', 'rouge_l', 'same_text') OR judge_test IS NOT NULL AND metric <> 'audit_flags')
ORDER BY judge_test IS NULL, metric NOT LIKE 'finding%', metric NOT LIKE 'error%', metric;

-- Findings, pooled by how common they are
SELECT band, positives, sensitivity, precision, f1, coverage, judge_score
FROM finding_metrics
WHERE run = $run AND class IS NULL AND band <> 'all'
ORDER BY band;

-- Each finding that a reference or a draft has
SELECT class, band, positives, sensitivity, precision, f1, coverage, judge_score
FROM finding_metrics
WHERE run = $run AND class IS NOT NULL AND f1 IS NOT NULL
ORDER BY positives DESC, class;
