-- A case's value in a subgroup column. It is NULL where the column is, which stands for the whole run.
CREATE OR REPLACE MACRO subgroup_of(subgroup_by, site, attributes) AS
    CASE
        WHEN subgroup_by = 'site' THEN coalesce(site, 'unknown')
        WHEN subgroup_by IS NOT NULL THEN coalesce(attributes[subgroup_by], 'unknown')
    END;
