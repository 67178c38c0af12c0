-- Images in each twentieth of the range of Dice. Those with nothing to find are left out, unless there are no others.
-- Safe: low, high, n
SELECT least(floor(dice * 20), 19) / 20 AS low, low + 0.05 AS high, count(*) AS n
FROM (
    SELECT dice
    FROM segmentation_images
    WHERE run = $run AND dice IS NOT NULL
    QUALIFY NOT empty_truth OR bool_and(empty_truth) OVER (PARTITION BY run)
) AS scored
GROUP BY low
ORDER BY low;
