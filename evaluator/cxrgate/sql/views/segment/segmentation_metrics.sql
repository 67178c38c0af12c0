-- A row for each site, and for 'all': means over images. dice_drop is NULL at the home site, and when none is named.
CREATE OR REPLACE VIEW segmentation_metrics AS
SELECT
    run, site, n, dice, iou, catastrophic,
    segmentation_cells.* EXCLUDE (run, site, class, n, dice, iou, catastrophic),
    settings['catastrophic_below']::DOUBLE AS catastrophic_below,
    recipe ->> '$.benchmark.home' AS home
FROM segmentation_cells
JOIN stored_runs USING (run)
WHERE class IS NULL;
