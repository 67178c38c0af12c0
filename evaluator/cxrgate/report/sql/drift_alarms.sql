-- Safe: metric, began, first_alarm, last_alarm, reference, value
-- Free text: class, carried_by
-- Generated text: detail
SELECT * EXCLUDE (run) FROM drift_alarms WHERE run = $run ORDER BY began, metric, class;
