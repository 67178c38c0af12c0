-- A row for each error that a judge found in a draft. The quotation is from the reference for a missed finding, and
-- else from the draft's scored text; start and stop count its characters from 0.
CREATE OR REPLACE VIEW report_errors AS
SELECT run, case_id, judge, listed.kind AS kind, listed.quote AS quote, listed.start AS start, listed.stop AS stop
FROM (
    SELECT
        run, case_id, judge,
        unnest((details -> '$.errors')::STRUCT(kind VARCHAR, quote VARCHAR, start INTEGER, stop INTEGER)[]) AS listed
    FROM stored_judgements
    WHERE step = 'errors'
) AS errors;
