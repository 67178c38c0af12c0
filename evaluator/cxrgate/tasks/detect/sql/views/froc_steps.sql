-- Marks counted at the scores at which a lesion is found, since no other score gives a better point on either curve.
-- step is the highest such score that a mark reaches. A false mark counts against every lesion size in FROC, and in AP
-- only against its own. A summarised run has no rows.
CREATE OR REPLACE VIEW froc_steps AS
SELECT
    run, position, subgroup_by, subgroup, size, step, sum(marks) AS marks,
    coalesce(sum(marks) FILTER (finds > 0 AND size IN (0, lesion_size)), 0) AS found,
    coalesce(sum(marks) FILTER (finds = 0), 0) AS false_marks,
    coalesce(sum(shown) FILTER (finds > 0 AND size IN (0, lesion_size)), 0) AS found_shown,
    coalesce(sum(shown) FILTER (finds = 0), 0) AS false_shown,
    coalesce(sum(marks) FILTER (found50 AND size IN (0, size50)), 0) AS found50,
    coalesce(sum(marks) FILTER (size IN (0, size50)), 0) AS marks50
FROM (
    SELECT *, unnest(CASE WHEN subgroup_by IS NULL THEN [0, 1, 2, 3] ELSE [0] END) AS size
    FROM (
        SELECT
            run, position, subgroup_by, subgroup, step, finds, lesion_size, found50, size50,
            count(*) AS marks, count(*) FILTER (level >= threshold) AS shown
        FROM (
            SELECT
                *,
                last_value(CASE WHEN finds > 0 OR found50 THEN level END IGNORE NULLS)
                    OVER (PARTITION BY run, position ORDER BY level) AS step
            FROM (
                SELECT
                    run, case_id, unnest(positions) AS position, coalesce(unnest(scores), 1) AS level,
                    sign(unnest(lesions)) AS finds, unnest(lesion_sizes) AS lesion_size,
                    unnest(found50) AS found50, unnest(sizes50) AS size50
                FROM stored_marks
                SEMI JOIN unsummarised_runs USING (run)
            ) AS unpacked
        ) AS stepped
        JOIN stored_lesion_classes USING (run, position)
        JOIN case_groups USING (run, case_id)
        GROUP BY run, position, subgroup_by, subgroup, step, finds, lesion_size, found50, size50
    ) AS alike
) AS by_size
GROUP BY run, position, subgroup_by, subgroup, size, step;
