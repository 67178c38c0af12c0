-- A row for each monitored run. It is outdated once either run's results or thresholds change.
CREATE OR REPLACE VIEW monitorings AS
SELECT
    own.run, reference_run, period_length, result, notes, monitored_at,
    live.results_as_of IS DISTINCT FROM own.results_as_of
        OR accepted.results_as_of IS DISTINCT FROM own.reference_as_of AS outdated
FROM stored_monitorings AS own
LEFT JOIN run_revisions AS live ON live.run = own.run
LEFT JOIN run_revisions AS accepted ON accepted.run = own.reference_run;
