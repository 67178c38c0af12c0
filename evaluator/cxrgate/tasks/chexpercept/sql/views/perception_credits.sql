-- A row for each stage of each case that has its whole path, with what passing it adds to depth.
-- Cardiomegaly has no fourth stage, so its last stage is worth two: the maximum is then the same for every lesion.
CREATE OR REPLACE VIEW perception_credits AS
SELECT
    run, case_id, attributes['path'] AS path, correct_so_far, chance_so_far, truth_key_so_far,
    1 + (
        lower(attributes['lesion']) = 'cardiomegaly'
        AND attributes['path'] <> 'lesion_free'
        AND position = max(position) OVER (PARTITION BY run, case_id)
    )::INTEGER AS credit
FROM perception_parts
JOIN stored_cases USING (run, case_id)
WHERE part_by = 'stage' AND attributes['left_out'] IS NULL;
