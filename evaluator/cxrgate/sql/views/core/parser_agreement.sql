-- A row for each run with multiple-choice replies: how often the two parsers read a reply differently.
CREATE OR REPLACE VIEW parser_agreement AS
SELECT
    run,
    count(*) AS n,
    count(*) FILTER (careful_answer IS DISTINCT FROM published_answer) AS disagreements,
    avg((careful_answer IS DISTINCT FROM published_answer)::INTEGER) AS disagreement_rate,
    avg(coalesce(careful_answer = truth, false)::INTEGER) AS careful_accuracy,
    avg(coalesce(published_answer = truth, false)::INTEGER) AS published_accuracy
FROM responses
JOIN stored_results USING (run, case_id)
WHERE completed AND len(options) > 0
GROUP BY run;
