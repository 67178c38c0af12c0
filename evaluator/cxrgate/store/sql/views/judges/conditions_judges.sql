-- Runs that were judged by different versions of one judge are not compared.
CREATE OR REPLACE VIEW conditions_judges AS
SELECT
    run, 100 AS position, 'judge''s version' AS name, true AS required,
    string_agg(version, ', ' ORDER BY judge, version) AS value
FROM (SELECT DISTINCT run, judge FROM stored_judges) AS seated
LEFT JOIN judge_versions USING (run, judge)
GROUP BY run;
