-- Equal for two texts that differ only in case, punctuation and spacing.
CREATE OR REPLACE MACRO text_key(text) AS trim(regexp_replace(lower(text), '[^\pL\pN]+', ' ', 'g'));
