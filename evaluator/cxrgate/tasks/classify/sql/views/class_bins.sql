-- A row for each class, subgroup and bin of scores, with the sums that its metrics are made of.
-- There are 15 equal bins (lo, hi], with 0 in the first. The bin of cases with no score is NULL.
-- A large run that has finished keeps these rows in a table, so that its scores are ranked only once.
CREATE OR REPLACE VIEW class_bins AS
FROM stored_class_bins SEMI JOIN (FROM run_summaries WHERE is_summarised) AS kept USING (run)
UNION ALL
SELECT
    run, position, subgroup_by, subgroup,
    CASE WHEN score IS NOT NULL THEN greatest(ceil(score * 15), 1)::INTEGER END AS bin,
    sum(labelled) AS labelled,
    sum(positives) AS positives,
    sum(negatives) AS negatives,
    sum(CASE WHEN score >= threshold THEN positives ELSE 0 END) AS tp,
    sum(CASE WHEN score >= threshold THEN negatives ELSE 0 END) AS fp,
    sum(score * (positives + negatives)) AS score_sum,
    sum(positives * (1 - score) * (1 - score) + negatives * score * score) AS squared_error,
    -- Each positive adds the precision at its own score.
    sum(positives * called_positives / nullif(called_positives + called_negatives, 0)) AS precision_sum,
    -- Each negative adds the positives above it, and half of those tied with it.
    sum(negatives * (called_positives - positives / 2)) AS ordered_pairs
FROM class_ranks
JOIN stored_classes USING (run, position)
WHERE NOT is_summarised
GROUP BY ALL;
