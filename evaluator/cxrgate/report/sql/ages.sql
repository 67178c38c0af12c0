-- The quartiles of age, over the completed cases that have one.
-- Safe: n, quartiles
SELECT count(age) AS n, quantile_cont(age, [0.25, 0.5, 0.75]) AS quartiles
FROM (SELECT try_cast(attributes['age'] AS DOUBLE) AS age FROM cases WHERE run = $run AND status = 'completed') AS aged;
