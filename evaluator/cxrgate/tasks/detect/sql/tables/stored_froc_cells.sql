-- Key: run, class, subgroup_by, subgroup, lesion_size
-- A summarised run's rows of froc_cells.
CREATE TABLE IF NOT EXISTS stored_froc_cells (
    run VARCHAR NOT NULL,
    class VARCHAR NOT NULL,
    band VARCHAR,
    subgroup_by VARCHAR,
    subgroup VARCHAR,
    lesion_size VARCHAR,
    cpm DOUBLE, ap50 DOUBLE, threshold DOUBLE, coverage DOUBLE, position INTEGER,
    planned BIGINT, images BIGINT, positives BIGINT, patients BIGINT, lesions BIGINT, flagged_positives BIGINT,
    pointing_game DOUBLE, on_lesion DOUBLE, auroc DOUBLE, marks BIGINT, sensitivity DOUBLE, false_per_image DOUBLE,
    "sensitivity_at_0.125" DOUBLE, "sensitivity_at_0.25" DOUBLE, "sensitivity_at_0.5" DOUBLE,
    sensitivity_at_1 DOUBLE, sensitivity_at_2 DOUBLE, sensitivity_at_4 DOUBLE, sensitivity_at_8 DOUBLE
);
