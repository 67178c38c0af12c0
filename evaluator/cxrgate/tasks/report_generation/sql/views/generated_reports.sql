-- A row for each completed study: the model's whole report, the part of it that is scored, and the reference's.
CREATE OR REPLACE VIEW generated_reports AS
SELECT run, case_id, outcome, report, scored_text, reference, context, rouge_l
FROM stored_drafts
JOIN stored_reference_reports USING (run, case_id);
