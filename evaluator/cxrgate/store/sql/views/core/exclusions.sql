-- A row for each case that --exclude left out.
CREATE OR REPLACE VIEW exclusions AS
SELECT run, case_id, reason FROM stored_exclusions;
