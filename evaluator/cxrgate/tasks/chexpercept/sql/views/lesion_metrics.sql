-- A row for each lesion and stage, over all paths.
CREATE OR REPLACE VIEW lesion_metrics AS
SELECT run, subgroup AS lesion, part AS stage, * EXCLUDE (run, part_by, part, subgroup_by, subgroup)
FROM perception_cells
WHERE part_by = 'stage' AND subgroup_by = 'lesion';
