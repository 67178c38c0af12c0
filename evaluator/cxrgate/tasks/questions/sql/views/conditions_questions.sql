CREATE OR REPLACE VIEW conditions_questions AS
SELECT run, 1 AS position, 'wording' AS name, sha256(settings['system_message']) AS value, false AS required
FROM stored_runs
WHERE task = 'questions';
