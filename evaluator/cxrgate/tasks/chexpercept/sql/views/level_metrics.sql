-- A row for each of coarse, fine and semantic, over the cases that have that level.
CREATE OR REPLACE VIEW level_metrics AS
SELECT run, part AS level, * EXCLUDE (run, part_by, part, subgroup_by, subgroup)
FROM perception_cells
WHERE part_by = 'level' AND subgroup_by IS NULL;
