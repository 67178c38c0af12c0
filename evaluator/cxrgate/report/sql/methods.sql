-- The method of each metric's confidence interval, and of each paired difference's.
-- Safe: method, paired, metrics
SELECT method, paired, list(DISTINCT metric ORDER BY metric) AS metrics
FROM (
    SELECT metric, method, false AS paired
    FROM metrics
    WHERE run = $run AND subgroup_by IS NULL AND coalesce(low, high) IS NOT NULL AND method IS DISTINCT FROM 'exact'
    UNION ALL SELECT metric, method, true FROM comparisons WHERE run = $run AND low IS NOT NULL AND metric IN ($compared)
) AS used
GROUP BY method, paired
ORDER BY paired, method;
