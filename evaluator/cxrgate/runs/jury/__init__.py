"""The judging stage of a run: reaching the judges, testing them, and having them score the stored replies."""
