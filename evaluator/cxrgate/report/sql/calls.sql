-- Safe: calls, failed, retries, latency_p50_ms, latency_p95_ms, latency_max_ms, input_tokens, output_tokens
-- Safe: cost_usd
SELECT * EXCLUDE (run) FROM call_metrics WHERE run = $run AND latency_p50_ms IS NOT NULL;
