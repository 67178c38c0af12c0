"""A folder for each benchmark. `base` is the seam that they share."""
