-- Over all classes, each band and each lesion size, and for each class (class is not NULL).
-- Safe: metric, part_by, part, value, low, high, n, classes, patients, coverage
-- Free text: class
SELECT metric, class, part_by, part, value, low, high, n, classes, patients, coverage
FROM metrics
WHERE run = $run AND subgroup_by IS NULL AND (class IS NULL OR part_by IS NULL)
    AND metric IN ('cpm', 'ap50', 'pointing_game', 'auroc', 'on_lesion', 'sensitivity', 'false_per_image')
ORDER BY metric, part_by DESC NULLS FIRST, list_position(['head', 'small', 'medium', 'tail', 'large'], part), class;
