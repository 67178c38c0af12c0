-- Key: run, case_id
-- A completed image's marks and what they hit, as lists with an item for each mark.
-- Each class's highest score is in stored_predictions: 0 with no mark, and NULL with no result.
CREATE TABLE IF NOT EXISTS stored_marks (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    width DOUBLE,                       -- of the image, if known
    height DOUBLE,
    positions SMALLINT[] NOT NULL,      -- of the class
    x_min DOUBLE[] NOT NULL,
    y_min DOUBLE[] NOT NULL,
    x_max DOUBLE[] NOT NULL,            -- NULL for a point
    y_max DOUBLE[] NOT NULL,
    scores DOUBLE[] NOT NULL,           -- NULL for a mark with none, which counts as 1
    lesions INTEGER[] NOT NULL,         -- the item of stored_lesions that it finds; 0 if false, and -1 if a second mark
    lesion_sizes TINYINT[] NOT NULL,    -- that lesion's
    found50 BOOLEAN[] NOT NULL,         -- whether it finds a lesion at an IoU of 0.5
    sizes50 TINYINT[] NOT NULL,         -- that lesion's size, or else its own
    pointing DOUBLE[] NOT NULL,         -- for each class, the share of its highest marks that hit; NULL with no mark
    has_ap BOOLEAN NOT NULL             -- the lesions are no points, and the marks are boxes with scores
);
