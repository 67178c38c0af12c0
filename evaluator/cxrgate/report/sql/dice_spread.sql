-- Images in each twentieth of the range of Dice.
SELECT least(floor(dice * 20), 19) / 20 AS low, low + 0.05 AS high, count(*) AS n
FROM segmentation_images
WHERE run = $run AND dice IS NOT NULL
GROUP BY low
ORDER BY low;
