-- Why the model declined, in its own words.
-- Safe: cases
-- Error text: reason
SELECT reason, count(*) AS cases FROM declines WHERE run = $run GROUP BY reason ORDER BY cases DESC, reason;
