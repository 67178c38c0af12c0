-- A row for each band that has a class, and for 'all'.
CREATE OR REPLACE VIEW longtail_metrics AS
SELECT run, part AS band, * EXCLUDE (run, subgroup_by, subgroup, part_by, part)
FROM class_means
WHERE subgroup_by IS NULL AND part_by IS DISTINCT FROM 'seen';
