-- A row for each study, judge and finding: its status and side in the reference and in the draft.
-- A finding that a report does not mention is absent. A status is NULL where the judgement is missing.
CREATE OR REPLACE VIEW report_findings AS
SELECT
    run, case_id, judge, class, position,
    truths[position] AS reference, true_sides[position] AS reference_side,
    CASE WHEN scored_text = '' THEN 'absent' ELSE drafted[position] END AS draft, drafted_sides[position] AS draft_side
FROM (
    SELECT
        run, case_id, judge, scored_text, coalesce(statuses, truths) AS truths, true_sides, drafted, drafted_sides
    FROM stored_reference_reports
    JOIN (SELECT DISTINCT run, judge FROM stored_judges) AS jury USING (run)
    LEFT JOIN stored_drafts USING (run, case_id)
    LEFT JOIN (
        SELECT run, case_id, judge, (details -> '$.statuses')::VARCHAR[] AS truths, (details -> '$.sides')::VARCHAR[] AS true_sides
        FROM stored_judgements WHERE step = 'reference'
    ) AS of_reference USING (run, case_id, judge)
    LEFT JOIN (
        SELECT run, case_id, judge, (details -> '$.statuses')::VARCHAR[] AS drafted, (details -> '$.sides')::VARCHAR[] AS drafted_sides
        FROM stored_judgements WHERE step = 'draft'
    ) AS of_draft USING (run, case_id, judge)
    WHERE reference IS NOT NULL OR statuses IS NOT NULL
) AS labelled
JOIN stored_report_classes USING (run);
