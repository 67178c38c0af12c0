-- What each case adds to each metric: the share of its questions that were right, and whether all of them were.
CREATE OR REPLACE VIEW values_questions AS
WITH by_case AS (
    SELECT run, case_id, part_by, part, count(*) AS questions,
        CASE WHEN count(correct) = count(*) THEN avg(correct::INTEGER) END AS share
    FROM question_parts
    GROUP BY run, case_id, part_by, part
)
SELECT
    run, case_id, 'accuracy' AS metric, NULL::VARCHAR AS class, part_by, part, share AS value,
    max(questions) OVER (PARTITION BY run, part_by, part) = 1 AS is_share, 'higher' AS better
FROM by_case

UNION ALL
SELECT run, case_id, 'all_correct', NULL, NULL, NULL, floor(share), true, 'higher'
FROM by_case
WHERE part_by IS NULL;
