"""Perception benchmarks in the CheXpercept layout, made from a site's own images and masks."""
