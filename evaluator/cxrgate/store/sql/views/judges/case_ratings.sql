-- A row for each case, scale and rater, who is a judge or one of the user's readers.
-- A judge's rating of a conversation is the mean over its turns, and there is none unless it rated them all.
CREATE OR REPLACE VIEW case_ratings AS
SELECT run, case_id, scale, judge AS rater, 'judge' AS role, avg(rating) AS rating
FROM (
    SELECT run, case_id, judge, unnest(map_keys(ratings)) AS scale, unnest(map_values(ratings)) AS rating
    FROM (FROM stored_judgements QUALIFY bool_and(outcome = 'read') OVER (PARTITION BY run, case_id, judge)) AS whole
) AS rated
GROUP BY run, case_id, scale, judge
UNION ALL
SELECT run, case_id, scale, reader, 'reader', score
FROM stored_reader_scores;
