"""Intervals and tests. docs/metrics.md explains the methods and gives their simulated coverage."""
