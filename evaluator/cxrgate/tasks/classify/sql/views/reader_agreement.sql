-- A row for each class: how well the readers of the reference standard agreed, before any adjudication.
-- It covers the cases that two or more read. Kappa is Cohen's where there are two readers in all, and else Fleiss's.
CREATE OR REPLACE VIEW reader_agreement AS
WITH votes AS (
    SELECT
        *, len(positive_readers) AS yes, len(negative_readers) AS no,
        list_min(positive_readers || negative_readers) AS first_reader
    FROM reference_votes
    WHERE yes + no > 1
),

shares AS (
    SELECT
        run, class, position, count(*) AS n,
        len(list_distinct(flatten(list(positive_readers || negative_readers)))) AS readers,
        count(*) FILTER (yes > 0 AND no > 0) AS disputed,
        count(adjudicator) AS adjudicated,
        count(*) FILTER (label IS NULL) AS unsettled,
        avg((yes * (yes - 1) + no * (no - 1)) / ((yes + no) * (yes + no - 1))) AS agreement,
        avg(yes / (yes + no)) AS pooled,
        CASE WHEN readers = 2 THEN avg(list_contains(positive_readers, first_reader)::DOUBLE) ELSE pooled END AS one,
        2 * pooled - one AS other,
        one * other + (1 - one) * (1 - other) AS chance
    FROM votes
    GROUP BY run, class, position
)

SELECT
    shares.run, shares.class, position, readers, n, disputed, adjudicated, unsettled, agreement,
    (agreement - chance) / nullif(1 - chance, 0) AS kappa, low AS kappa_low, high AS kappa_high,
    CASE WHEN readers = 2 THEN 'cohen' ELSE 'fleiss' END AS kind
FROM shares
LEFT JOIN stored_intervals AS stored ON stored.run = shares.run AND stored.class = shares.class AND metric = 'reader_kappa';
