-- What became of every listed case. The class with the fewest scored cases comes first.
SELECT * EXCLUDE (run) FROM case_flow WHERE run = $run ORDER BY scored, class;
