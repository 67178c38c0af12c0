-- A row for each judge of a run: who it is, its test, and what became of its judgements.
CREATE OR REPLACE VIEW judges AS
SELECT
    run, judge, model, version, test_result, test_score,
    has_model_name OR coalesce(version = version_under_test AND NOT regexp_full_match(version, '[0-9]+'), false) AS judges_itself,
    coalesce(judgements, 0) AS judgements, coalesce(read, 0) AS read, coalesce(unreadable, 0) AS unreadable,
    coalesce(failed, 0) AS failed, coalesce(pending, 0) AS pending,
    coalesce(versions, 0) AS versions, address, metrics, untested, instructions
FROM judge_standing
JOIN (SELECT run, model_version AS version_under_test FROM stored_runs) AS tested USING (run)
LEFT JOIN (
    SELECT run, judge, string_agg(version, ', ' ORDER BY version) AS version, count(*) AS versions
    FROM judge_versions
    GROUP BY run, judge
) AS reported USING (run, judge)
LEFT JOIN (
    SELECT
        run, judge, count(*) AS judgements, count(*) FILTER (outcome = 'read') AS read,
        count(*) FILTER (outcome = 'unreadable') AS unreadable, count(*) FILTER (outcome = 'failed') AS failed,
        count(*) FILTER (outcome = 'pending') AS pending
    FROM stored_judgements
    GROUP BY run, judge
) AS counted USING (run, judge);
