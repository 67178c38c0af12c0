-- Safe: outcome, replies, share
SELECT outcome, count(*) AS replies, count(*) / sum(count(*)) OVER () AS share
FROM responses
WHERE run = $run
GROUP BY outcome
ORDER BY replies DESC, outcome;
