-- The ten images with the lowest Dice, and each class of each.
-- Safe: number, image_dice, class, dice, hd95, truth_pixels, predicted_pixels, shared_pixels
-- Safe: hd95_mm, depth, worst_slice, mask_values
-- Free text: site
-- Images: images, mask_files
WITH worst AS (
    SELECT run, case_id, dice AS image_dice, row_number() OVER (ORDER BY dice, md5(case_id)) AS number
    FROM segmentation_images
    WHERE run = $run AND dice < 1
    QUALIFY number <= 10
)
SELECT
    number, case_id, patient, site, images, image_dice, class, dice, hd95, truth_pixels, predicted_pixels, shared_pixels,
    hd95_mm, depth, worst_slice, mask_values, mask_files
FROM worst
JOIN stored_cases USING (run, case_id)
JOIN stored_overlaps USING (run, case_id)
ORDER BY number, class;
