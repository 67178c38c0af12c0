-- Thinned to the last step in each 100th of recall.
-- Safe: class, recall, precision
SELECT class, max(recall) AS recall, arg_max(precision, recall) AS precision
FROM pr_points
WHERE run = $run
GROUP BY class, ceil(recall * 100)
ORDER BY ALL;
