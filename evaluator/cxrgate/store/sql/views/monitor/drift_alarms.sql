-- A row for each change that raised an alarm, with its values in the last period that did.
CREATE OR REPLACE VIEW drift_alarms AS
SELECT
    run, metric, class, began, min(period) AS first_alarm, max(period) AS last_alarm,
    arg_max(reference, period) AS reference, arg_max(value, period) AS value, arg_max(detail, period) AS detail,
    arg_max(subgroup_by || ' ' || subgroup, period) AS carried_by
FROM stored_drift
WHERE alarm
GROUP BY run, metric, class, began;
