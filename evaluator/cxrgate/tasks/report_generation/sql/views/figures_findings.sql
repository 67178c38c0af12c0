-- Sensitivity, precision and F1 for each finding, and pooled over each band and over all findings.
CREATE OR REPLACE VIEW figures_findings AS
SELECT
    run, class, part_by, part, subgroup_by, subgroup, 'higher' AS better, n, n / nullif(planned, 0) AS coverage, positives,
    unnest(['finding_f1', 'finding_sensitivity', 'finding_precision']) AS metric,
    unnest([
        2 * found / nullif(2 * found + missed + invented, 0), found / nullif(found + missed, 0), found / nullif(found + invented, 0)
    ]) AS value,
    unnest([true_patients, true_patients, reported_patients]) AS patients
FROM (
    SELECT
        run, target.class AS class, target.part_by AS part_by, target.part AS part, subgroup_by, subgroup,
        count(DISTINCT case_id) FILTER (labelled) AS planned,
        count(DISTINCT case_id) FILTER (labelled AND found IS NOT NULL) AS n,
        sum(found) AS found, sum(missed) AS missed, sum(invented) AS invented,
        round(sum(found + missed))::BIGINT AS positives,
        count(DISTINCT cluster) FILTER (found + missed > 0) AS true_patients,
        count(DISTINCT cluster) FILTER (found + invented > 0) AS reported_patients
    FROM (
        SELECT
            run, case_id, labelled, found, missed, invented,
            unnest([
                {'class': class, 'part_by': NULL, 'part': NULL},
                {'class': NULL, 'part_by': NULL, 'part': NULL},
                {'class': NULL, 'part_by': 'band', 'part': band}
            ]) AS target
        FROM finding_counts
        JOIN finding_classes USING (run, class)
    ) AS counted_in
    JOIN case_groups USING (run, case_id)
    WHERE target.part_by IS NULL OR target.part IS NOT NULL
    GROUP BY ALL
) AS summed;
