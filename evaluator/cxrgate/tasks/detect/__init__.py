"""Lesion localisation: a model's boxes or points against the true lesions."""
