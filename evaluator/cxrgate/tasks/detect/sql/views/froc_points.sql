-- A row for each class and distinct score: lesions found over all lesions, against false marks over all images.
CREATE OR REPLACE VIEW froc_points AS
SELECT * EXCLUDE (subgroup_by, subgroup) FROM froc_group_points WHERE subgroup_by IS NULL;
