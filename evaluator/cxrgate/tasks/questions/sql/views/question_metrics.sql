-- A row for a whole `questions` run (part_by and part are 'all'), for each step and for each kind of question.
-- n counts cases. best_constant is the score of always giving each step's commonest true answer.
-- Neither it nor chance is known where there is an open question.
CREATE OR REPLACE VIEW question_metrics AS
SELECT
    figure.run, coalesce(figure.part_by, 'all') AS part_by, coalesce(figure.part, 'all') AS part,
    n, coalesce(questions, 0) AS questions, value AS accuracy, low, high,
    CASE WHEN NOT has_open THEN chance_total / n END AS chance, CASE WHEN NOT has_open THEN best_total / n END AS best_constant,
    coverage, judge_score
FROM metrics AS figure
JOIN stored_runs ON stored_runs.run = figure.run
LEFT JOIN (
    SELECT run, part_by, part, sum(questions)::BIGINT AS questions, sum(chance) AS chance_total, sum(best) AS best_total,
        bool_or(has_open) AS has_open
    FROM (
        SELECT run, part_by, part, sum(questions) AS questions, sum(chance) AS chance, max(weight) AS best,
            bool_or(is_open) AS has_open
        FROM (
            SELECT run, part_by, part, step, truth_key IS NULL AS is_open, count(*) AS questions, sum(chance * weight) AS chance,
                coalesce(sum(weight) FILTER (truth_key IS NOT NULL), 0) AS weight
            FROM (FROM question_parts QUALIFY bool_and(correct IS NOT NULL) OVER (PARTITION BY run, case_id, part_by, part)) AS scored
            GROUP BY run, part_by, part, step, truth_key
        ) AS by_truth
        GROUP BY run, part_by, part, step
    ) AS by_step
    GROUP BY run, part_by, part
) AS guessing
    ON guessing.run = figure.run
    AND guessing.part_by IS NOT DISTINCT FROM figure.part_by AND guessing.part IS NOT DISTINCT FROM figure.part
WHERE task = 'questions' AND metric = 'accuracy' AND subgroup_by IS NULL;
