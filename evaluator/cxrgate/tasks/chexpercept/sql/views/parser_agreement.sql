-- A row for each CheXpercept run: how often the two parsers read a reply differently.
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
JOIN stored_runs USING (run)
WHERE completed AND task = 'chexpercept'
GROUP BY run;
