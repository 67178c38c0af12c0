CREATE OR REPLACE VIEW conditions_classify AS
SELECT
    run, unnest([1, 2, 3]) AS position, unnest(['unit', 'classes', 'views']) AS name,
    unnest([settings['unit'], classes, settings['views']]) AS value, unnest([true, false, false]) AS required,
    unnest([settings['unit'] = 'image', false, false]) AS usual
FROM stored_runs
JOIN (
    SELECT run, string_agg(class, ',' ORDER BY class) AS classes FROM stored_classes WHERE position IS NOT NULL GROUP BY run
) AS evaluated USING (run);
