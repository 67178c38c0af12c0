"""What a task is, the registry of those installed, and what their benchmarks share."""
