-- Key: run, case_id, class
-- Each predicted region against its truth. The row is there from the start, and is filled in when its case is scored.
CREATE TABLE IF NOT EXISTS stored_overlaps (
    run VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    class VARCHAR NOT NULL,         -- 'foreground' unless classes are named
    width INTEGER,                  -- of the true mask, in whose pixels everything here is counted
    height INTEGER,
    resized BOOLEAN,                -- the predicted mask had another size
    truth_pixels BIGINT,
    predicted_pixels BIGINT,
    shared_pixels BIGINT,
    dice DOUBLE,
    iou DOUBLE,
    hd95 DOUBLE
);
