-- Latency percentiles. The interval is the pair of order statistics that holds the percentile 95 times in 100,
-- whatever the distribution; a bound is NULL when there are too few calls to have one.
CREATE OR REPLACE VIEW figures_calls AS
SELECT
    run, metric, 'lower' AS better, n,
    sorted[greatest(ceil(n * share), 1)::BIGINT] AS value,
    CASE WHEN n * share - spread >= 1 THEN sorted[floor(n * share - spread)::BIGINT] ELSE 0 END AS low,
    sorted[ceil(n * share + spread)::BIGINT + 1] AS high,
    n / calls AS coverage,
    'order-statistics' AS method
FROM (
    SELECT run, metric, share, sorted, calls, len(sorted) AS n, 1.96 * sqrt(len(sorted) * share * (1 - share)) AS spread
    FROM (
        SELECT run, count(*) AS calls, list_sort(list(latency_ms) FILTER (finish <> 'failed' AND latency_ms IS NOT NULL)) AS sorted
        FROM stored_responses
        GROUP BY run
    ) AS timed
    CROSS JOIN (VALUES ('latency_p50_ms', 0.5), ('latency_p95_ms', 0.95), ('latency_p99_ms', 0.99)) AS wanted (metric, share)
    WHERE len(sorted) > 0
) AS ranked;
