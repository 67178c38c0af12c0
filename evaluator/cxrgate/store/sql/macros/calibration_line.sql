-- A row for each class. The slope is that of a logistic regression of the label on the score's logit, and is 1 when
-- calibrated. The intercept ("calibration in the large") is that of the same regression with the slope held at 1.
-- Both are found by Newton's method, as in stats/calibration_line.py. The slope is NULL if scores separate the labels.
CREATE OR REPLACE MACRO calibration_line(run_name) AS TABLE
WITH RECURSIVE labelled AS MATERIALIZED (
    SELECT run, class, label, CASE WHEN score IS NOT NULL THEN least(greatest(score, 1e-7), 1 - 1e-7) END AS risk
    FROM all_scores(run_name) WHERE label IS NOT NULL
), points AS MATERIALIZED (
    SELECT class, label, ln(risk / (1 - risk)) AS logit, logit - avg(logit) OVER (PARTITION BY class) AS centred
    FROM labelled WHERE risk IS NOT NULL
), counts AS MATERIALIZED (
    SELECT
        run, class, count(risk) AS n, count(risk) FILTER (label = 1) AS positives, n / count(*) AS coverage,
        min(risk) FILTER (label = 1) < max(risk) FILTER (label = 0)
            AND max(risk) FILTER (label = 1) > min(risk) FILTER (label = 0) AS mixed
    FROM labelled GROUP BY run, class
), fits (class, is_slope, steps, a, b, moved) AS (
    SELECT class, is_slope, 0, 0::DOUBLE, 0::DOUBLE, 1::DOUBLE
    FROM counts, (VALUES (true), (false)) AS kinds (is_slope)
    WHERE positives BETWEEN 1 AND n - 1 AND (mixed OR NOT is_slope)
    UNION ALL
    SELECT class, is_slope, steps + 1, a + da / greatest(1, longest / 2), b + db / greatest(1, longest / 2), longest
    FROM (
        SELECT
            *,
            CASE WHEN is_slope THEN (wxx * e - wx * ex) / nullif(w * wxx - wx * wx, 0) ELSE e / nullif(w, 0) END AS da,
            CASE WHEN is_slope THEN (w * ex - wx * e) / nullif(w * wxx - wx * wx, 0) ELSE 0 END AS db,
            CASE WHEN da IS NOT NULL THEN greatest(abs(da), abs(db)) END AS longest
        FROM (
            SELECT
                class, is_slope, steps, a, b,
                sum(label - p) AS e, sum((label - p) * centred) AS ex,
                sum(p * (1 - p)) AS w, sum(p * (1 - p) * centred) AS wx, sum(p * (1 - p) * centred * centred) AS wxx
            FROM (
                SELECT *, (1 + tanh((a + CASE WHEN is_slope THEN b * centred ELSE logit END) / 2)) / 2 AS p
                FROM points JOIN fits USING (class) WHERE moved >= 1e-9 AND steps < 60
            ) AS fitted
            GROUP BY class, is_slope, steps, a, b
        ) AS sums
    ) AS stepped
)
SELECT
    run, class, n, positives, coverage,
    max(b) FILTER (is_slope AND moved < 1e-9) AS calibration_slope,
    max(a) FILTER (NOT is_slope AND moved < 1e-9) AS calibration_intercept
FROM counts LEFT JOIN fits USING (class)
GROUP BY ALL ORDER BY class;
