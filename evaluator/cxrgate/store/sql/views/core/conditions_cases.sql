-- The members of `run_conditions` are the one definition of comparable runs: those that agree on every condition.
-- The leaderboard ranks only such runs together. compare and gate name any other difference, and refuse a required one.
-- A condition that has its usual value is left out of a board's name.
CREATE OR REPLACE VIEW conditions_cases AS
SELECT
    run, unnest([-3, -2, -1]) AS position, unnest(['cases', 'limit', 'exclusions']) AS name,
    unnest([data_sha256, sample_limit::VARCHAR, settings['exclusions']]) AS value, false AS required, false AS usual
FROM stored_runs;
