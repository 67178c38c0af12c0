-- Coverage as a metric, so that a policy can set a bar on it: the share of cases that were completed and judged, or in
-- classification the share of labels that got a score. Other shards' cases count against the whole run.
CREATE OR REPLACE VIEW figures_coverage AS
FROM stored_figures_coverage ANTI JOIN unsummarised_runs USING (run)
UNION ALL
SELECT
    run, 'coverage' AS metric, subgroup_by, subgroup, 'higher' AS better, n,
    scored / nullif(asked, 0) * CASE WHEN subgroup_by IS NULL THEN planned / total_cases ELSE 1 END AS value,
    value AS low, value AS high, value AS coverage
FROM (
    SELECT
        run, subgroup_by, subgroup, count(*) AS planned, count(*) FILTER (completed) AS n,
        sum(asked) AS asked, sum(scored) AS scored
    FROM (
        SELECT
            run, case_id, completed,
            coalesce(list_count(labels), 1) AS asked,
            CASE
                WHEN completed IS NOT true OR lacks_judgement THEN 0
                WHEN labels IS NULL THEN 1
                WHEN list_count(scores) = len(labels) THEN list_count(labels)
                ELSE list_count(list_where(labels, [score IS NOT NULL FOR score IN scores]))
            END AS scored
        FROM stored_cases
        SEMI JOIN unsummarised_runs USING (run)
        LEFT JOIN stored_results USING (run, case_id)
        LEFT JOIN stored_predictions USING (run, case_id)
        LEFT JOIN (
            SELECT DISTINCT run, case_id, true AS lacks_judgement FROM stored_judgements WHERE outcome <> 'read'
        ) AS unjudged USING (run, case_id)
    ) AS by_case
    JOIN case_groups USING (run, case_id)
    GROUP BY run, subgroup_by, subgroup
) AS by_group
JOIN stored_runs USING (run);
