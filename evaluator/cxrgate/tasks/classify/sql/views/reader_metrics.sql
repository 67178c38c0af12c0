-- A row for each class and reader of `cxrgate readers`, on the labelled cases that both they and the model judged.
-- model_sensitivity is the most that the model reaches with no more false positives than the reader made.
CREATE OR REPLACE VIEW reader_metrics AS
WITH judged AS (
    SELECT
        run, class, position, reader, made_truth,
        held.labels[position] AS label, reads.labels[position] AS said, scores[position] AS score
    FROM stored_reads AS reads
    JOIN stored_cases AS held USING (run, case_id)
    JOIN stored_predictions USING (run, case_id)
    JOIN stored_classes USING (run)
    WHERE label IS NOT NULL AND said IS NOT NULL AND score IS NOT NULL
),

counted AS (
    SELECT
        run, class, position, reader, bool_or(made_truth) AS made_truth,
        count(*) AS n, count(*) FILTER (label = 1) AS positives,
        avg(said) FILTER (label = 1) AS sensitivity, avg(1 - said) FILTER (label = 0) AS specificity,
        list(score ORDER BY score DESC) FILTER (label = 0)[1 + count(*) FILTER (label = 0 AND said = 1)] AS first_spared
    FROM judged
    GROUP BY run, class, position, reader
),

matched AS (
    SELECT run, class, reader, avg((score > coalesce(first_spared, -1))::DOUBLE) AS model_sensitivity
    FROM judged JOIN counted USING (run, class, reader)
    WHERE label = 1 AND specificity IS NOT NULL
    GROUP BY run, class, reader
),

bounds AS (
    SELECT
        run, class, part AS reader,
        any_value(low) FILTER (metric = 'reader_sensitivity') AS sensitivity_low,
        any_value(high) FILTER (metric = 'reader_sensitivity') AS sensitivity_high,
        any_value(low) FILTER (metric = 'reader_specificity') AS specificity_low,
        any_value(high) FILTER (metric = 'reader_specificity') AS specificity_high
    FROM stored_intervals
    WHERE part_by = 'reader'
    GROUP BY run, class, part
)

SELECT
    run, class, reader, sensitivity, specificity, model_sensitivity, n, positives, made_truth,
    sensitivity_low, sensitivity_high, specificity_low, specificity_high, position
FROM counted
LEFT JOIN matched USING (run, class, reader)
LEFT JOIN bounds USING (run, class, reader);
