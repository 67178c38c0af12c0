-- Every series with an alarm, then the alert rates, and then those of the run as a whole: at most 48.
-- Safe: series, metric, period, period_start, value, reference, low, high, alarm
-- Free text: class
SELECT
    dense_rank() OVER (ORDER BY NOT has_alarm, metric <> 'alert_rate', metric, class) AS series,
    metric, class, period, period_start, value, reference, low, high, alarm
FROM (
    SELECT *, bool_or(alarm IS true) OVER (PARTITION BY metric, class) AS has_alarm FROM drift_metrics WHERE run = $run
) AS own
WHERE has_alarm OR metric = 'alert_rate' OR class IS NULL
QUALIFY series <= 48
ORDER BY series, period;
