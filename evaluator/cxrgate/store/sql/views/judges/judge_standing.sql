-- A row for each judge of a run, with its test. One that failed in any shard has failed.
-- An audit's rerun takes no test, and goes by that of its run.
CREATE OR REPLACE VIEW judge_standing AS
SELECT
    own.run, judge, any_value(stored_judges.model) AS model, any_value(address) AS address,
    coalesce(min(test_result), 'unfinished') AS test_result,
    min(test_score) FILTER (test_result IS NOT NULL) AS test_score,
    bool_or(has_model_name) AS has_model_name, any_value(metrics) AS metrics, any_value(untested) AS untested,
    any_value(instructions) AS instructions
FROM stored_runs AS own
JOIN stored_judges ON stored_judges.run = CASE WHEN own.probe IS NULL THEN own.run ELSE own.parent END
GROUP BY own.run, judge;
