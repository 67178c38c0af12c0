# Non-inferiority of a new version to the one in use, each rule with its margin. Needs --baseline.
name: no-worse-than-production
require:
  - {metric: map, no_worse_than_baseline_by: 0.01}
  - {metric: mauroc, no_worse_than_baseline_by: 0.01}
  # A mean can hide one class's collapse.
  - {metric: auroc, every: class, no_worse_than_baseline_by: 0.10}
  # Each version is called at its own operating points, as set by `cxrgate thresholds`.
  - {metric: sensitivity, class: Pneumothorax, threshold: stored, no_worse_than_baseline_by: 0.05}
  - {metric: specificity, class: Pneumothorax, threshold: stored, no_worse_than_baseline_by: 0.05}
