"""Compares each period of a model's live scores with the run on which it was accepted."""
