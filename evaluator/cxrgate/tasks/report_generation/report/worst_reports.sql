-- The twelve drafts with the most errors, and then the least word overlap, with a row for each error.
-- Safe: number, outcome, rouge_l, errors, kind, start
-- Free text: site, scored_text, reference, quote
-- Images: images
WITH worst AS (
    SELECT
        row_number() OVER (ORDER BY errors DESC NULLS LAST, rouge_l, md5(case_id)) AS number,
        case_id, patient, site, images, outcome, rouge_l, errors, scored_text, reference
    FROM generated_reports
    JOIN stored_cases USING (run, case_id)
    LEFT JOIN (SELECT run, case_id, value AS errors FROM values_errors WHERE metric = 'errors') AS counted USING (run, case_id)
    WHERE run = $run AND (errors > 0 OR errors IS NULL AND rouge_l < 1)
    QUALIFY number <= 12
)
SELECT DISTINCT worst.*, kind, quote, start
FROM worst
LEFT JOIN (FROM report_errors WHERE run = $run) AS found USING (case_id)
ORDER BY number, start, kind;
