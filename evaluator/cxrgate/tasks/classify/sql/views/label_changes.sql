-- A row for each label that `cxrgate relabel` changed, added (was is NULL) or withdrew (label is NULL).
-- It favours the model if the model's call, at the threshold of that time, agrees with the new label or disagreed
-- with a withdrawn one.
CREATE OR REPLACE VIEW label_changes AS
SELECT run, case_id, class, was, label, for_model FROM stored_label_changes;
