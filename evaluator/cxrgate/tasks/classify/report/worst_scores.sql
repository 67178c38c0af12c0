-- Each class's worst miss and worst false alarm, and of those the five of each kind that are furthest from the truth.
-- Safe: number, worst_class, class, label, score, threshold
-- Free text: site, reply
-- Images: images
WITH judged AS (
    -- A gated finding comes first, and is judged at the policy's threshold.
    SELECT
        run, class, position, coalesce(list_contains([$findings], class), false) AS gated,
        coalesce([$thresholds][list_position([$findings], class)]::DOUBLE, stored.threshold) AS threshold
    FROM stored_classes AS stored
),
worst AS (
    SELECT class, gated, label, max({'distance': abs(label - score), 'case_id': case_id}) AS furthest
    FROM scores
    JOIN judged USING (run, class)
    WHERE run = $run AND label <> (score >= threshold)::INTEGER
    GROUP BY class, gated, label
),
chosen AS (
    SELECT class, gated, label, furthest.case_id AS case_id, furthest.distance AS distance
    FROM worst
    QUALIFY row_number() OVER (PARTITION BY label ORDER BY gated DESC, distance DESC, class) <= 5
)
SELECT
    dense_rank() OVER (ORDER BY chosen.gated DESC, chosen.label DESC, distance DESC, chosen.class) AS number,
    case_id, patient, site, images, chosen.class AS worst_class,
    judged.class, labels[position] AS label, scores[position] AS score, threshold, reply
FROM chosen
JOIN stored_cases USING (case_id)
JOIN stored_predictions USING (run, case_id)
JOIN judged USING (run)
LEFT JOIN (SELECT run, case_id AS replied, step, reply FROM stored_responses) AS replies
    ON replies.run = stored_cases.run AND replied = case_id AND step = judged.class
WHERE stored_cases.run = $run
    AND (labels[position] = 1 OR scores[position] >= threshold)
ORDER BY number, judged.class <> worst_class, score DESC, position;
