-- How well the readers of the reference standard agreed, before any adjudication.
-- Safe: class, readers, n, disputed, adjudicated, unsettled, agreement, kappa, kappa_low, kappa_high, kind
SELECT * EXCLUDE (run) FROM reader_agreement WHERE run = $run ORDER BY position;
