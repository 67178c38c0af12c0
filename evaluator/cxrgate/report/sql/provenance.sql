SELECT
    model, model_version, origin, parent, started_at, finished_at, data_sha256, policy_sha256, tags, settings,
    model_settings, assumed, software
FROM runs
WHERE run = $run;
