-- Readers are named only by their place in the alphabet.
-- Safe: n, kappa, same, mean_difference
-- Free text: scale, rater, other
WITH names AS (
    SELECT role, rater AS name, CASE role WHEN 'judge' THEN rater ELSE 'Reader ' || dense_rank() OVER (PARTITION BY role ORDER BY rater) END AS shown
    FROM (SELECT DISTINCT role, rater FROM case_ratings WHERE run = $run) AS raters
)
SELECT scale, first.shown AS rater, second.shown AS other, n, kappa, same, mean_difference
FROM rater_agreement
JOIN names AS first ON first.name = rater_agreement.rater AND starts_with(roles, first.role)
JOIN names AS second ON second.name = rater_agreement.other AND ends_with(roles, second.role)
WHERE run = $run
ORDER BY scale, roles, first.shown, second.shown;
