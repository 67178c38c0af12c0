-- Thinned to the last point in each 120th of the curve's length.
-- Safe: class, fpr, tpr
SELECT class, max(fpr) AS fpr, max(tpr) AS tpr
FROM roc_points
WHERE run = $run AND fpr + tpr IS NOT NULL
GROUP BY class, ceil((fpr + tpr) * 60)
ORDER BY ALL;
