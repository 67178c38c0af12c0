-- Safe: test_result, test_score, judges_itself, judgements, read
-- Free text: judge
-- Model name: model, version
SELECT judge, model, version, test_result, test_score, judges_itself, judgements, read
FROM judges
WHERE run = $run
ORDER BY judge;
