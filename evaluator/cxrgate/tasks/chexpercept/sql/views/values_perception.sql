-- What each CheXpercept case adds to each metric. value is NULL until the case is completed.
CREATE OR REPLACE VIEW values_perception AS
SELECT
    run, case_id, metric, NULL::VARCHAR AS class, part_by, part, value::DOUBLE AS value, is_share, 'higher' AS better,
    ceiling::DOUBLE AS ceiling
FROM (
    SELECT
        run, case_id, part_by, part, true AS is_share,
        unnest(CASE WHEN part_by = 'step' THEN ['accuracy'] ELSE ['oracle_passed', 'end_to_end'] END) AS metric,
        unnest(CASE WHEN part_by = 'step' THEN [correct] ELSE [correct, correct_so_far] END)::INTEGER AS value
    FROM perception_parts

    UNION ALL BY NAME
    SELECT run, case_id, 'accuracy' AS metric, false AS is_share, avg(correct::INTEGER) AS value
    FROM perception_answers
    GROUP BY run, case_id

    UNION ALL BY NAME
    SELECT run, case_id, 'depth' AS metric, false AS is_share, sum(credit * correct_so_far::INTEGER) AS value, sum(credit) AS ceiling
    FROM perception_credits
    GROUP BY run, case_id

    UNION ALL BY NAME
    SELECT
        run, case_id, true AS is_share, correct::INTEGER AS value,
        CASE WHEN attributes['path'] = 'lesion_free' THEN 'detection_specificity' ELSE 'detection_sensitivity' END AS metric
    FROM perception_answers
    JOIN stored_cases USING (run, case_id)
    WHERE step = 'detection'
) AS all_values;
