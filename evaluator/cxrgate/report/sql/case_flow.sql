-- What became of every listed case. The class with the fewest scored cases comes first.
-- Safe: class, listed, excluded, unlabelled, unpredicted, failed, declined, unscored, scored, patients, positives
-- Safe: negatives, other_split
SELECT * EXCLUDE (run) FROM case_flow WHERE run = $run ORDER BY scored, class;
