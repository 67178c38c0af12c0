"""A run from start to end: planning, identity, journalling, the runner, merging, and reading it back."""
