-- A row for each run that called a model: latency, tokens and cost. A total is NULL unless every call that was
-- answered reported its part, so that a partial sum is never mistaken for the whole.
CREATE OR REPLACE VIEW call_metrics AS
SELECT
    run,
    count(*) AS calls,
    count(*) FILTER (NOT came_back) AS failed,
    sum(greatest(attempts - 1, 0))::BIGINT AS retries,
    quantile_disc(latency_ms, 0.5) FILTER (came_back) AS latency_p50_ms,
    quantile_disc(latency_ms, 0.95) FILTER (came_back) AS latency_p95_ms,
    quantile_disc(latency_ms, 0.99) FILTER (came_back) AS latency_p99_ms,
    max(latency_ms) FILTER (came_back) AS latency_max_ms,
    CASE WHEN bool_and(input_tokens IS NOT NULL) FILTER (counted) THEN sum(input_tokens)::BIGINT END AS input_tokens,
    CASE WHEN bool_and(output_tokens IS NOT NULL) FILTER (counted) THEN sum(output_tokens)::BIGINT END AS output_tokens,
    CASE WHEN bool_and(cost_usd IS NOT NULL) FILTER (counted) THEN sum(cost_usd) END AS cost_usd
FROM (
    SELECT *, finish <> 'failed' AS came_back, finish NOT IN ('failed', 'filtered') AS counted FROM stored_responses
) AS calls
GROUP BY run;
