-- Runs are ranked together only if they evaluated the same classes.
CREATE OR REPLACE VIEW conditions_classify AS
SELECT run, 99 AS position, 'classes' AS name, string_agg(class, ',' ORDER BY class) AS value, false AS required
FROM stored_classes
WHERE stored_classes.position IS NOT NULL
GROUP BY run;
