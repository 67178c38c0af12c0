-- Wilson's 95% interval for a share p of n trials.
CREATE OR REPLACE MACRO wilson_bound(p, n, z) AS
    CASE WHEN n > 0 THEN (p + z * z / (2 * n) + z * sqrt(p * (1 - p) / n + z * z / (4 * n * n))) / (1 + z * z / n) END;
CREATE OR REPLACE MACRO wilson_low(p, n) AS
    CASE WHEN p = 0 AND n > 0 THEN 0 ELSE wilson_bound(p::DOUBLE, n::DOUBLE, -1.959963984540054::DOUBLE) END;
CREATE OR REPLACE MACRO wilson_high(p, n) AS
    CASE WHEN p = 1 AND n > 0 THEN 1 ELSE wilson_bound(p::DOUBLE, n::DOUBLE, 1.959963984540054::DOUBLE) END;

-- How many independent cases n cases are worth when some share a patient: the n at which a binomial share has the
-- variance seen between patients. It never exceeds n, nor falls below Kish's n, at which a patient's cases all agree.
CREATE OR REPLACE MACRO effective_n(p, n, variance, kish_n) AS
    CASE WHEN variance > 1e-14 THEN least(n, greatest(kish_n, p * (1 - p) / variance)) ELSE kish_n END;
