-- class_figures, and for each grouping a gap: the highest subgroup minus the lowest. A gap's subgroup is NULL.
-- It is undefined with fewer than two subgroups, and between means over different classes.
CREATE OR REPLACE VIEW class_gaps AS
SELECT
    run, class, part_by, part, subgroup_by, is_gap,
    CASE WHEN is_gap THEN metric || '_gap' ELSE metric END AS metric,
    CASE WHEN NOT is_gap THEN subgroup END AS subgroup,
    CASE WHEN is_gap THEN 'lower' ELSE better END AS better,
    sum(n)::BIGINT AS n,
    CASE
        WHEN NOT is_gap THEN max(value)
        WHEN count(value) > 1 AND count(DISTINCT positions) = 1 THEN max(value) - min(value)
    END AS value,
    min(coverage) AS coverage,
    coalesce(min(positives) FILTER (value IS NOT NULL), min(positives)) AS positives,
    min(classes) FILTER (value IS NOT NULL OR NOT is_gap) AS classes,
    count(value) AS subgroups,
    first(subgroup ORDER BY merit, subgroup) FILTER (value IS NOT NULL) AS worst_subgroup,
    first(value ORDER BY merit) FILTER (value IS NOT NULL) AS worst_value,
    first(positives ORDER BY merit, subgroup) FILTER (value IS NOT NULL) AS worst_positives,
    first(subgroup ORDER BY merit DESC, subgroup) FILTER (value IS NOT NULL) AS best_subgroup,
    first(value ORDER BY merit DESC) FILTER (value IS NOT NULL) AS best_value
FROM (
    SELECT *, CASE better WHEN 'higher' THEN value ELSE -value END AS merit, unnest([false, true]) AS is_gap
    FROM class_figures
) AS dealt
WHERE NOT is_gap OR (
    subgroup <> 'unknown' AND part IS NULL
    AND metric IN ('ap', 'auroc', 'f1', 'ece', 'sensitivity', 'specificity', 'map', 'mauroc', 'mf1', 'mece')
)
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9;
