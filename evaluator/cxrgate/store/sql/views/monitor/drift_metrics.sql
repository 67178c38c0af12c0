-- A row for each period, class and metric of a monitored run. `reference` is the accepted run's value.
-- low and high are control limits, not a confidence interval. alarm is NULL where there are too few patients to tell.
CREATE OR REPLACE VIEW drift_metrics AS
SELECT
    run, period, class, metric, n, value, reference, alarm, low, high, detail, began, subgroup_by, subgroup, period_start
FROM stored_drift;
