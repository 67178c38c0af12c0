-- A row for each rule and metric of each verdict. It joins `verdicts` on run and decided_at.
CREATE OR REPLACE VIEW verdict_rules AS
SELECT * FROM stored_verdict_rules;
