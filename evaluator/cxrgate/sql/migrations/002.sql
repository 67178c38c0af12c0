-- Format 1 to 2. Every new column may be NULL, since a journal of format 1 can be loaded afterwards.
ALTER TABLE stored_runs ADD COLUMN listed INTEGER;
ALTER TABLE stored_audit_findings ADD COLUMN run_completed INTEGER;
