-- A row for each rule and figure of each verdict. It joins `verdicts` on run and decided_at.
CREATE OR REPLACE VIEW verdict_rules AS
SELECT * FROM stored_verdict_rules;
