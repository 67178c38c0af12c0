CREATE OR REPLACE VIEW conditions_perception AS
SELECT run, position, name, settings[name] AS value, required
FROM stored_runs, (VALUES (1, 'oracle', true), (2, 'parser', true), (3, 'wording', false)) AS asked (position, name, required)
WHERE task = 'chexpercept';
