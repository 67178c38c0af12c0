-- A row for each judge and kind of edit in its test, over all shards. An edit is right when every call about it is.
CREATE OR REPLACE VIEW judge_tests AS
SELECT run, judge, kind, count(*) AS edits, avg(correct::INTEGER) AS score, count(*) FILTER (NOT read) AS unreadable
FROM (
    SELECT run, judge, kind, bool_and(correct) AS correct, bool_and(outcome = 'read') AS read
    FROM stored_judge_tests
    GROUP BY run, judge, kind, shard, item
) AS items
GROUP BY run, judge, kind;
