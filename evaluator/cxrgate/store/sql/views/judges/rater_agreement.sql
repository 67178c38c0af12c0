-- A row for each scale and pair of raters, on the cases that both rated. `same` is the share with equal ratings.
-- kappa is Cohen's with quadratic weights: 1 less the mean squared difference over that of two unrelated raters.
CREATE OR REPLACE VIEW rater_agreement AS
SELECT
    run, scale, first.rater, second.rater AS other, first.role || ' and ' || second.role AS roles, count(*) AS n,
    1 - avg(pow(first.rating - second.rating, 2)) / nullif(
        var_pop(first.rating) + var_pop(second.rating) + pow(avg(first.rating) - avg(second.rating), 2), 0
    ) AS kappa,
    avg((abs(first.rating - second.rating) < 1e-9)::INTEGER) AS same,
    avg(first.rating - second.rating) AS mean_difference
FROM case_ratings AS first
JOIN case_ratings AS second USING (run, case_id, scale)
WHERE (first.role, first.rater) < (second.role, second.rater)
GROUP BY run, scale, first.rater, second.rater, first.role, second.role;
