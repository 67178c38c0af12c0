-- How many of COCO's 101 recalls are reached once so many lesions are found.
-- They are multiples of the double 0.01, so that 7 lesions of 100 fall just short of the eighth.
CREATE OR REPLACE MACRO coco_recalls(found, lesions) AS
    CASE
        WHEN found > 0
        THEN round(100 * found / lesions) + (round(100 * found / lesions) * 0.01::DOUBLE <= found / lesions)::INTEGER
        ELSE 0
    END;
