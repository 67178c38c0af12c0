"""A folder for each task. Its `task.py` is the entry point."""
