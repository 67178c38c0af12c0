-- A row for each version that a judge's server reported, in its test or after it.
CREATE OR REPLACE VIEW judge_versions AS
SELECT run, judge, model_version AS version FROM stored_judge_tests WHERE model_version IS NOT NULL
UNION
SELECT run, judge, model_version FROM stored_judgements WHERE model_version IS NOT NULL;
