-- A row for each planned CheXpercept question, placed in its stage and level.
CREATE OR REPLACE VIEW perception_answers AS
SELECT graded_questions.*, stage, stage_number, level, level_number, step_number
FROM graded_questions
JOIN stored_runs USING (run)
JOIN (
    VALUES
        (1, 'detection', 1, 'detection', 1, 'coarse'),
        (2, 'contour_evaluation', 2, 'contour_evaluation', 2, 'fine'),
        (3, 'expansion', 3, 'contour_revision', 2, 'fine'),
        (4, 'contraction', 3, 'contour_revision', 2, 'fine'),
        (5, 'revision_result', 3, 'contour_revision', 2, 'fine'),
        (6, 'distribution', 4, 'attribute_extraction', 3, 'semantic'),
        (7, 'location', 4, 'attribute_extraction', 3, 'semantic'),
        (8, 'severity', 4, 'attribute_extraction', 3, 'semantic'),
        (9, 'comparison', 4, 'attribute_extraction', 3, 'semantic')
) AS protocol (step_number, step, stage_number, stage, level_number, level) USING (step)
WHERE task = 'chexpercept';
