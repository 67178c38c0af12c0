-- What became of every listed case: a row for each class, or for the run where it has none.
-- The seven counts from excluded to scored add up to listed. patients, positives and negatives are of the scored cases.
-- A case that is still to do, in another shard or outside a --limit sample is unscored.
CREATE OR REPLACE VIEW case_flow AS
SELECT
    run, class, listed, excluded, unlabelled, unpredicted, failed, declined,
    listed - excluded - unlabelled - unpredicted - failed - declined - scored AS unscored,
    scored, patients, positives, negatives, missing_positives, other_split
FROM (
    -- A run begun in store format 1 has only the numbers of the cases that it left out.
    SELECT
        run, class,
        coalesce(listed, total_cases + coalesce(exclusions, 0) + outside) AS listed,
        CASE WHEN listed IS NULL THEN coalesce(exclusions, 0) ELSE coalesce(excluded, 0) END AS excluded,
        coalesce(unlabelled, 0) AS unlabelled,
        CASE WHEN listed IS NULL THEN outside ELSE coalesce(unpredicted, 0) END AS unpredicted,
        coalesce(failed, 0) AS failed, coalesce(declined, 0) AS declined, coalesce(scored, 0) AS scored,
        coalesce(patients, 0) AS patients, positives, negatives, missing_positives,
        CASE
            WHEN listed IS NULL THEN outside > total_cases + coalesce(exclusions, 0) ELSE coalesce(other_split, false)
        END AS other_split
    FROM (SELECT run, listed, total_cases, unpredicted AS outside FROM stored_runs) AS planned
    LEFT JOIN (SELECT run, count(*) AS exclusions FROM stored_exclusions GROUP BY run) AS asked USING (run)
    LEFT JOIN (
        SELECT
            run, class,
            count(*) FILTER (fate = 'excluded') AS excluded,
            count(*) FILTER (fate = 'unlabelled') AS unlabelled,
            count(*) FILTER (fate = 'unpredicted') AS unpredicted,
            count(*) FILTER (fate = 'failed') AS failed,
            count(*) FILTER (fate = 'declined') AS declined,
            count(*) FILTER (fate = 'scored') AS scored,
            count(DISTINCT cluster) FILTER (fate = 'scored') AS patients,
            CASE WHEN count(label) > 0 THEN count(*) FILTER (fate = 'scored' AND label = 1) END AS positives,
            CASE WHEN count(label) > 0 THEN count(*) FILTER (fate = 'scored' AND label = 0) END AS negatives,
            CASE WHEN count(label) > 0 THEN count(*) FILTER (fate IS DISTINCT FROM 'scored' AND label = 1) END AS missing_positives,
            bool_or(status = 'other_split') AS other_split
        FROM (
            SELECT
                run, class, label, status, cluster,
                CASE
                    WHEN status IN ('excluded', 'other_view', 'unpredicted_view') THEN 'excluded'
                    WHEN NOT labelled THEN 'unlabelled'
                    WHEN NOT held THEN 'unpredicted'
                    WHEN status = 'failed' THEN 'failed'
                    WHEN status = 'completed' AND scored IS NOT true AND (declined OR reason IS NOT NULL) THEN 'declined'
                    WHEN status = 'completed' AND scored IS NOT false THEN 'scored'
                END AS fate
            -- The smaller side is on the right, for a reader that joins in the order written.
            FROM case_labels
            RIGHT JOIN (
                SELECT
                    run, case_id, status, held,
                    dense_rank() OVER (PARTITION BY run ORDER BY coalesce('patient ' || patient, 'case ' || case_id)) AS cluster
                FROM listed_cases
            ) AS listed USING (run, case_id)
            LEFT JOIN stored_declines USING (run, case_id)
        ) AS fates
        GROUP BY run, class
    ) AS counted USING (run)
) AS flow;
