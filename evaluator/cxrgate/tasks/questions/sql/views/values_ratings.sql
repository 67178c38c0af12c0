-- For each scale, a case's mean rating over its open questions, and whether any was rated under 3.
CREATE OR REPLACE VIEW values_ratings AS
SELECT
    run, case_id, 'scale' AS part_by, scale AS part,
    unnest(['rating', 'poorly_rated']) AS metric,
    unnest(CASE WHEN count(rating) = count(*) THEN [avg(rating), (min(rating) < 3)::DOUBLE] ELSE [NULL, NULL] END) AS value,
    unnest(['higher', 'lower']) AS better, unnest([false, true]) AS is_share, unnest([5, 1]) AS ceiling
FROM answer_ratings
GROUP BY run, case_id, scale;
