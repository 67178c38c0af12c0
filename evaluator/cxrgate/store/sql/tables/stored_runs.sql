-- Key: run
CREATE TABLE IF NOT EXISTS stored_runs (
    run VARCHAR NOT NULL,
    family VARCHAR NOT NULL,        -- the name that --fresh numbers from
    task VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    model_version VARCHAR,          -- as the server reported it
    origin VARCHAR NOT NULL,        -- endpoint, import, rescore or relabel
    parent VARCHAR,                 -- the run that this one audits, rescores or relabels
    probe VARCHAR,                  -- set on an audit's reruns
    data_sha256 VARCHAR NOT NULL,   -- of the cases and their truth; images are hashed in stored_results
    total_cases INTEGER NOT NULL,   -- over all shards, after --exclude and --limit
    sample_limit INTEGER,           -- set when --limit left cases out
    unpredicted INTEGER NOT NULL,   -- labelled images outside an imported predictions file
    settings MAP(VARCHAR, VARCHAR) NOT NULL,        -- the benchmark's
    model_settings MAP(VARCHAR, VARCHAR) NOT NULL,  -- the gateway's
    assumed VARCHAR[] NOT NULL,     -- the model settings that were guessed
    subgroups VARCHAR[] NOT NULL,   -- the attributes that metrics are broken down by
    notes VARCHAR[] NOT NULL,       -- what a reader of the metrics must be told
    tags MAP(VARCHAR, VARCHAR) NOT NULL,
    policy_sha256 VARCHAR,          -- a policy that was registered before the first call
    recipe JSON NOT NULL,           -- how to open the benchmark and reach the model again
    software MAP(VARCHAR, VARCHAR) NOT NULL,
    started_at TIMESTAMP NOT NULL,  -- all times are UTC
    finished_at TIMESTAMP,          -- set together with the intervals
    listed INTEGER,                 -- the cases in the benchmark's files; NULL for a run begun in store format 1
    left_out_sha256 VARCHAR         -- of the listed cases that the run does not hold
);
