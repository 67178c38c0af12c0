-- A row for each path and stage. With oracle = 'none', oracle_passed is only the stage's own accuracy.
CREATE OR REPLACE VIEW stage_metrics AS
SELECT run, subgroup AS path, part AS stage, * EXCLUDE (run, part_by, part, subgroup_by, subgroup)
FROM perception_cells
WHERE part_by = 'stage' AND subgroup_by = 'path';
