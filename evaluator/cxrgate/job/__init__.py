"""What the Helm chart runs: the pods of an evaluation, the retention of their results, and their metrics."""
