-- Safe: class, bin, n, mean_score, share_positive
SELECT class, bin, n, mean_score, share_positive
FROM reliability_points
WHERE run = $run
ORDER BY class, bin;
