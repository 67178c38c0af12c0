"""Drafted radiology reports, scored by word overlap and by a judge."""
