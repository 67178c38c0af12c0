-- Safe: origin, parent, started_at, finished_at, data_sha256, policy_sha256, software
-- Free text: tags
-- Generated text: settings, model_settings, assumed
-- Model name: model, model_version
SELECT
    model, model_version, origin, parent, started_at, finished_at, data_sha256, policy_sha256, tags, settings,
    model_settings, assumed, software
FROM runs
WHERE run = $run;
