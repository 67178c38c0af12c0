-- A row for each evaluated class and subgroup: each site, and each value of a column such as sex or view.
CREATE OR REPLACE VIEW subgroup_metrics AS
SELECT * FROM class_intervals WHERE subgroup_by IS NOT NULL;
