-- What a run's scores are worth in use, with a row for each class.

-- A score at or above `risk` is acted on. treat_all is the net benefit of acting on everyone; on no one, it is 0.
CREATE OR REPLACE MACRO net_benefit(run_name, risk) AS TABLE
SELECT
    run, class, n, positives, n / labelled AS coverage,
    CASE WHEN positives BETWEEN 1 AND n - 1 THEN (tp - fp * odds) / n END AS value,
    (positives - (n - positives) * odds) / nullif(n, 0) AS treat_all
FROM (
    SELECT
        run, class, count(*) AS labelled, count(score) AS n, count(score) FILTER (label = 1) AS positives,
        count(*) FILTER (label = 1 AND score >= risk::DOUBLE) AS tp,
        count(*) FILTER (label = 0 AND score >= risk::DOUBLE) AS fp,
        any_value(checked_share(risk, 'A risk') / nullif(1 - risk, 0)) AS odds
    FROM all_scores(run_name) WHERE label IS NOT NULL GROUP BY run, class
) AS cells
ORDER BY class;

-- The share of the normal studies that score below `threshold`, which misses at most this share of the abnormal.
-- A class such as "No Finding" is turned round: its threshold applies to 1 - score.
-- The row with no class takes a study as abnormal if it has any finding, and scores it by its highest labelled one.
CREATE OR REPLACE MACRO normals_cleared(run_name, miss_rate) AS TABLE
WITH findings AS MATERIALIZED (
    SELECT
        run, case_id, class,
        regexp_replace(lower(class), '[\s_-]', '', 'g') IN ('normal', 'nofinding', 'nofindings') AS turned,
        (label = 1) <> turned AS abnormal,
        CASE WHEN turned THEN 1 - score ELSE score END AS suspicion
    FROM all_scores(run_name)
    QUALIFY count(label) OVER (PARTITION BY class) > 0
), studies AS MATERIALIZED (
    SELECT run, class, abnormal, suspicion FROM findings WHERE abnormal IS NOT NULL
    UNION ALL
    SELECT
        run, NULL, bool_or(abnormal),
        CASE WHEN bool_and(suspicion IS NOT NULL) FILTER (NOT turned AND abnormal IS NOT NULL)
            THEN max(suspicion) FILTER (NOT turned AND abnormal IS NOT NULL)
        END
    FROM findings GROUP BY run, case_id
    HAVING count(abnormal) FILTER (NOT turned) > 0
        AND (bool_or(abnormal) OR bool_and(abnormal IS NOT NULL) FILTER (NOT turned))
), thresholds AS (
    SELECT
        class AS of_class,
        list_sort(list(suspicion))[
            least(floor(any_value(checked_share(miss_rate, 'A miss rate')) * count(*) + 1e-9)::BIGINT + 1, count(*))
        ] AS threshold
    FROM studies WHERE abnormal AND suspicion IS NOT NULL GROUP BY class
)
SELECT
    run, class, count(suspicion) AS n, count(suspicion) FILTER (abnormal) AS positives, n / count(*) AS coverage,
    avg((suspicion < threshold)::DOUBLE) FILTER (NOT abnormal) AS value,
    threshold, count(*) FILTER (abnormal AND suspicion < threshold) AS missed
FROM studies LEFT JOIN thresholds ON class IS NOT DISTINCT FROM of_class
GROUP BY run, class, threshold ORDER BY class NULLS FIRST;
