-- A row for the classes that the model saw in training, and one for those that it did not.
CREATE OR REPLACE VIEW seen_metrics AS
SELECT run, part AS seen, * EXCLUDE (run, subgroup_by, subgroup, part_by, part)
FROM class_means
WHERE subgroup_by IS NULL AND part_by = 'seen';
