-- Key: run
CREATE TABLE IF NOT EXISTS stored_age_scales (
    run VARCHAR NOT NULL,
    oldest INTEGER NOT NULL
);
