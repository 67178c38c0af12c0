SELECT * EXCLUDE (run) FROM call_metrics WHERE run = $run AND latency_p50_ms IS NOT NULL;
