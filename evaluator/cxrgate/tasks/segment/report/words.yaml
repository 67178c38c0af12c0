glossary:
  Dice, IoU: >-
    Two measures of the overlap between the model’s outline and the true one, from 0 (none) to 1 (the same).
  HD95: >-
    The distance between the two outlines, in pixels or millimetres, ignoring the worst 5% of their length.
