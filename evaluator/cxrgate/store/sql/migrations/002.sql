-- Format 1 to 2. Every new column may be NULL, since a journal of format 1 can be loaded afterwards.
ALTER TABLE stored_runs ADD COLUMN listed INTEGER;
ALTER TABLE stored_audit_findings ADD COLUMN run_completed INTEGER;
ALTER TABLE stored_classes ADD COLUMN threshold_set_at TIMESTAMP;
ALTER TABLE stored_classes ADD COLUMN prevalence_set_at TIMESTAMP;
ALTER TABLE stored_comparisons ADD COLUMN results_as_of TIMESTAMP;
ALTER TABLE stored_comparisons ADD COLUMN baseline_as_of TIMESTAMP;
ALTER TABLE stored_verdicts ADD COLUMN results_as_of TIMESTAMP;
ALTER TABLE stored_verdicts ADD COLUMN baseline_as_of TIMESTAMP;
ALTER TABLE stored_verdicts ADD COLUMN audit_as_of TIMESTAMP;
ALTER TABLE stored_verdicts ADD COLUMN listed BIGINT;
ALTER TABLE stored_verdicts ADD COLUMN cases BIGINT;
ALTER TABLE stored_verdicts ADD COLUMN patients BIGINT;
ALTER TABLE stored_verdict_rules ADD COLUMN rests_on VARCHAR;
ALTER TABLE stored_verdict_rules ADD COLUMN fewest_patients BIGINT;
ALTER TABLE stored_runs ADD COLUMN left_out_sha256 VARCHAR;
