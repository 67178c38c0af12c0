-- A row for each set of classes (all, a band, seen or unseen) in the whole run and in each subgroup.
-- classes counts those in map and mf1, which need a positive; mauroc needs a negative too, and mece neither.
CREATE OR REPLACE VIEW class_means AS
SELECT
    figure.run, figure.subgroup_by, figure.subgroup, figure.part_by, coalesce(figure.part, 'all') AS part,
    max(classes) FILTER (figure.metric = 'map') AS classes,
    max(value) FILTER (figure.metric = 'map') AS map,
    max(value) FILTER (figure.metric = 'mauroc') AS mauroc,
    max(value) FILTER (figure.metric = 'mf1') AS mf1,
    max(value) FILTER (figure.metric = 'mece') AS mece,
    max(low) FILTER (figure.metric = 'map') AS map_low, max(high) FILTER (figure.metric = 'map') AS map_high,
    max(low) FILTER (figure.metric = 'mauroc') AS mauroc_low, max(high) FILTER (figure.metric = 'mauroc') AS mauroc_high,
    max(low) FILTER (figure.metric = 'mf1') AS mf1_low, max(high) FILTER (figure.metric = 'mf1') AS mf1_high,
    max(low) FILTER (figure.metric = 'mece') AS mece_low, max(high) FILTER (figure.metric = 'mece') AS mece_high,
    max(classes) FILTER (figure.metric = 'mauroc') AS mauroc_classes,
    max(classes) FILTER (figure.metric = 'mece') AS mece_classes,
    max(prevalence) FILTER (figure.metric = 'map') AS prevalence,
    too_few(max(positives) FILTER (figure.metric = 'map')) AS few_positives,
    max(n) AS n,
    max(coverage) AS coverage
FROM class_figures AS figure
LEFT JOIN stored_intervals AS stored
    ON stored.run = figure.run AND stored.metric = figure.metric AND stored.part IS NOT DISTINCT FROM figure.part
    AND stored.subgroup_by IS NOT DISTINCT FROM figure.subgroup_by AND stored.subgroup IS NOT DISTINCT FROM figure.subgroup
WHERE figure.class IS NULL
GROUP BY figure.run, figure.subgroup_by, figure.subgroup, figure.part_by, figure.part;
