-- A row for each case and each group that it counts in: the whole run (NULL, NULL), its site, and its subgroups.
-- cluster is what intervals treat as independent: the patient, or the case where the patient is unknown.
CREATE OR REPLACE VIEW case_groups AS
SELECT
    run, case_id,
    coalesce('patient ' || patient, 'case ' || case_id) AS cluster,
    subgroup_by,
    subgroup_of(subgroup_by, site, attributes) AS subgroup
FROM stored_cases
JOIN (SELECT run, unnest(list_concat([NULL::VARCHAR], subgroups)) AS subgroup_by FROM stored_runs) AS groupings USING (run);
