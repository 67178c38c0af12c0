-- Detection sensitivity and specificity: a row for each, for each lesion and for 'all'. A reply with no answer
-- counts against both. One constant reply scores 1 on either and 0 on the other, so read them as a pair.
CREATE OR REPLACE VIEW detection_metrics AS
SELECT
    figure.run, coalesce(figure.subgroup, 'all') AS lesion, replace(figure.metric, 'detection_', '') AS metric,
    n, value, low, high, chance, CASE WHEN n > 0 THEN 1::DOUBLE END AS best_constant, coverage,
    unnest(count_outcomes(outcomes)), failed
FROM figures_means AS figure
JOIN (
    SELECT
        run, subgroup,
        CASE WHEN attributes['path'] = 'lesion_free' THEN 'detection_specificity' ELSE 'detection_sensitivity' END AS metric,
        avg(chance) FILTER (correct IS NOT NULL) AS chance,
        flatten(list(outcomes)) AS outcomes,
        count(*) FILTER (status = 'failed') AS failed
    FROM perception_parts
    JOIN cases USING (run, case_id)
    JOIN case_groups USING (run, case_id)
    WHERE part_by = 'step' AND part = 'detection' AND coalesce(subgroup_by, 'lesion') = 'lesion'
    GROUP BY ALL
) AS cell ON cell.run = figure.run AND cell.metric = figure.metric AND cell.subgroup IS NOT DISTINCT FROM figure.subgroup
WHERE coalesce(figure.subgroup_by, 'lesion') = 'lesion';
