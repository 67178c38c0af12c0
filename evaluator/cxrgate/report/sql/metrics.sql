-- The task's metrics for all cases: overall (class and part are NULL), and for each class and each part of the task.
-- Safe: metric, better, value, low, high, n, coverage
-- Free text: class, part_by, part
SELECT metric, class, part_by, part, better, value, low, high, n, coverage
FROM metrics
WHERE run = $run AND metric IN ($metrics) AND subgroup_by IS NULL
ORDER BY list_position([$metrics], metric), part_by NULLS FIRST, class, part;
