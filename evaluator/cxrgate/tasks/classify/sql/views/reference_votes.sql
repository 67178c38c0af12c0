-- A row for each case and class whose label came from named readers.
CREATE OR REPLACE VIEW reference_votes AS
SELECT
    run, case_id, class, position,
    coalesce(list(reader ORDER BY reader) FILTER (NOT adjudicates AND said = 1), []) AS positive_readers,
    coalesce(list(reader ORDER BY reader) FILTER (NOT adjudicates AND said = 0), []) AS negative_readers,
    any_value(reader) FILTER (adjudicates) AS adjudicator,
    any_value(label) AS label
FROM (
    SELECT run, case_id, class, position, reader, adjudicates, reads.labels[position] AS said, held.labels[position] AS label
    FROM stored_reference_reads AS reads
    JOIN stored_cases AS held USING (run, case_id)
    JOIN stored_classes USING (run)
) AS unpacked
WHERE said IS NOT NULL
GROUP BY run, case_id, class, position;
