-- The first fifty disputed labels, the unsettled first.
-- Safe: class, label
-- Free text: positive_readers, negative_readers, adjudicator
SELECT * EXCLUDE (run) FROM disputed_cases WHERE run = $run ORDER BY label IS NOT NULL, class, case_id LIMIT 50;
