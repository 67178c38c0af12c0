-- Key: run, case_id
-- An image's true lesions, as lists with an item for each. A lesion-free image has no row.
CREATE TABLE IF NOT EXISTS stored_lesions (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    positions SMALLINT[] NOT NULL,  -- of the class
    x_min DOUBLE[] NOT NULL,
    y_min DOUBLE[] NOT NULL,
    x_max DOUBLE[] NOT NULL,        -- NULL for a point
    y_max DOUBLE[] NOT NULL,
    sizes TINYINT[] NOT NULL,       -- 1 small, 2 medium, 3 large; 0 for a point
    readers INTEGER[] NOT NULL      -- how many drew it
);
