"""Boxes and points, from a model's own terms to the original image's pixels."""
