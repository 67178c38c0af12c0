-- A row for each case and class on which the readers differed, or were overruled. label is NULL where a tie stands.
CREATE OR REPLACE VIEW disputed_cases AS
SELECT run, case_id, class, positive_readers, negative_readers, adjudicator, label
FROM reference_votes
WHERE (len(positive_readers) > 0 AND label IS DISTINCT FROM 1) OR (len(negative_readers) > 0 AND label IS DISTINCT FROM 0);
