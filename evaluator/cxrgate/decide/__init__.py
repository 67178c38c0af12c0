"""From metrics to a decision: compare two runs, gate one on a policy, set its thresholds."""
