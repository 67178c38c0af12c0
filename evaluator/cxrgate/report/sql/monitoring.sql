-- Safe: period_length, result, outdated, monitored_at
-- Free text: reference_run
-- Generated text: notes
SELECT reference_run, period_length, result, notes, outdated, monitored_at FROM monitorings WHERE run = $run;
