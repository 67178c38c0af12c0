-- Safe: kind, edits, score
-- Free text: judge
SELECT judge, kind, edits, score FROM judge_tests WHERE run = $run ORDER BY kind = 'harmless', kind, judge;
