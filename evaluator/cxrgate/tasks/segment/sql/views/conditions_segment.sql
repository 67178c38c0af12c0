CREATE OR REPLACE VIEW conditions_segment AS
SELECT run, position, name, settings[name] AS value, true AS required, name = 'catastrophic_below' AND value = '0.5' AS usual
FROM stored_runs, (VALUES (1, 'catastrophic_below'), (2, 'classes')) AS asked (position, name)
WHERE task = 'segment';
