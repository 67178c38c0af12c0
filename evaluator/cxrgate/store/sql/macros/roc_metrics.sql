-- Metrics of a run's ROC curves, with a row for each class. Tied scores are a straight stretch of a curve.
-- They are macros, not views, so that they take a parameter and cost nothing until they are called.

-- A row for each class and distinct score: the stretch from (fpr - width, tpr - height) to (fpr, tpr).
CREATE OR REPLACE MACRO roc_stretches(run_name) AS TABLE
SELECT
    run, class,
    sum(ones + zeros) OVER whole::BIGINT AS n,
    sum(ones) OVER whole::BIGINT AS positives,
    sum(ones + zeros) OVER whole / sum(labelled) OVER whole AS coverage,
    zeros / nullif(sum(zeros) OVER whole, 0) AS width,
    ones / nullif(sum(ones) OVER whole, 0) AS height,
    sum(zeros) OVER from_the_top / nullif(sum(zeros) OVER whole, 0) AS fpr,
    sum(ones) OVER from_the_top / nullif(sum(ones) OVER whole, 0) AS tpr
FROM (
    SELECT
        run, class, score, count(*) AS labelled,
        count(score) FILTER (label = 1)::DOUBLE AS ones, count(score) FILTER (label = 0)::DOUBLE AS zeros
    FROM all_scores(run_name) WHERE label IS NOT NULL GROUP BY run, class, score
) AS tied
WINDOW
    whole AS (PARTITION BY run, class),
    from_the_top AS (PARTITION BY run, class ORDER BY score DESC NULLS LAST ROWS UNBOUNDED PRECEDING);

CREATE OR REPLACE MACRO checked_share(share, meaning) AS
    CASE WHEN share BETWEEN 0 AND 1 THEN share::DOUBLE ELSE error(meaning || ' runs from 0 to 1: write 90% as 0.9') END;

-- How much of a stretch that ends at `reached` lies before `point`.
CREATE OR REPLACE MACRO share_before(point, reached, span) AS
    CASE WHEN reached <= point + 1e-12 THEN 1 WHEN reached - span >= point THEN 0 ELSE 1 - (reached - point) / span END;

CREATE OR REPLACE MACRO sensitivity_at_specificity(run_name, specificity) AS TABLE
SELECT
    run, class, n, positives, coverage,
    sum(height * share_before(1 - checked_share(specificity, 'A specificity'), fpr, width)) AS value
FROM roc_stretches(run_name) GROUP BY ALL ORDER BY class;

CREATE OR REPLACE MACRO specificity_at_sensitivity(run_name, sensitivity) AS TABLE
SELECT
    run, class, n, positives, coverage,
    sum(width * share_before(1 - checked_share(sensitivity, 'A sensitivity'), 1 - tpr + height, height)) AS value
FROM roc_stretches(run_name) GROUP BY ALL ORDER BY class;

-- area is under the curve from this specificity up to 1. value is on McClish's scale: 0.5 for guessing, 1 at best.
CREATE OR REPLACE MACRO partial_auroc(run_name, specificity) AS TABLE
SELECT
    run, class, n, positives, coverage,
    (1 + (area - span * span / 2) / nullif(span - span * span / 2, 0)) / 2 AS value, area
FROM (
    SELECT run, class, n, positives, coverage, span, sum(width * part * (tpr - height + height * part / 2)) AS area
    FROM (
        SELECT *, share_before(span, fpr, width) AS part
        FROM (SELECT *, 1 - checked_share(specificity, 'A specificity') AS span FROM roc_stretches(run_name)) AS spanned
    ) AS cut
    GROUP BY ALL
) AS areas
ORDER BY class;
