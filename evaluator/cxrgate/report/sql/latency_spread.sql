-- Calls that came back, in eight bins for each tenfold rise in milliseconds.
-- Safe: low, high, n
SELECT pow(10, bin / 8) AS low, pow(10, (bin + 1) / 8) AS high, count(*) AS n
FROM (
    SELECT floor(8 * log10(greatest(latency_ms, 0.1))) AS bin
    FROM responses
    WHERE run = $run AND outcome <> 'failed' AND latency_ms IS NOT NULL
) AS binned
GROUP BY bin
ORDER BY bin;
