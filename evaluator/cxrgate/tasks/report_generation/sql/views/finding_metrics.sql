-- A row for each finding (class), for each band, and for all findings pooled (band 'all'). `metrics` has the intervals.
CREATE OR REPLACE VIEW finding_metrics AS
SELECT
    run, class, coalesce(band, part, CASE WHEN class IS NULL THEN 'all' END) AS band, max(n) AS n, max(positives) AS positives,
    max(value) FILTER (metric = 'finding_sensitivity') AS sensitivity,
    max(value) FILTER (metric = 'finding_precision') AS precision,
    max(value) FILTER (metric = 'finding_f1') AS f1,
    max(coverage) AS coverage, max(judge_score) AS judge_score
FROM figures_findings
LEFT JOIN finding_classes USING (run, class)
JOIN (SELECT run, min(test_score) AS judge_score FROM judge_standing GROUP BY run) AS jury USING (run)
WHERE subgroup_by IS NULL
GROUP BY run, class, band, part;
