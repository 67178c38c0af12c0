-- Thinned to the last point in each 100th of the sensitivity, up to 8 false marks an image.
-- Safe: false_per_image, sensitivity
-- Free text: class
SELECT class, arg_min(false_per_image, threshold) AS false_per_image, max(sensitivity) AS sensitivity
FROM (
    SELECT class, sensitivity, min(false_per_image) AS false_per_image, max(threshold) AS threshold
    FROM froc_points
    WHERE run = $run AND threshold IS NOT NULL AND sensitivity > 0 AND false_per_image <= 8
    GROUP BY class, sensitivity
) AS corners
GROUP BY class, ceil(sensitivity * 100)
ORDER BY ALL;
