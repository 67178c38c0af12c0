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
ALTER TABLE stored_overlaps ADD COLUMN IF NOT EXISTS hd95_mm DOUBLE;          -- NULL where the spacing is unknown
ALTER TABLE stored_overlaps ADD COLUMN IF NOT EXISTS surface_dice DOUBLE;
ALTER TABLE stored_overlaps ADD COLUMN IF NOT EXISTS diagonal_mm DOUBLE;
ALTER TABLE stored_overlaps ADD COLUMN IF NOT EXISTS depth INTEGER;           -- NULL for a picture
-- For NIfTI, what the report needs to draw the slice on which most voxels are wrong.
ALTER TABLE stored_overlaps ADD COLUMN IF NOT EXISTS worst_slice INTEGER;
ALTER TABLE stored_overlaps ADD COLUMN IF NOT EXISTS mask_files VARCHAR[];    -- the true mask's, and the predicted one's
ALTER TABLE stored_overlaps ADD COLUMN IF NOT EXISTS mask_values INTEGER[];   -- the class's; empty for all but zero
