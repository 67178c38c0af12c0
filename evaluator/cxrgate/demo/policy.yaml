# The demo's release gate: a new version must be good enough, and no worse than the one in use.
name: demo-release
require:
  - {metric: auroc, class: Cardiomegaly, at_least: 0.80}
  - {metric: auroc, class: Consolidation, at_least: 0.75}
  - {metric: auroc, class: Hernia, at_least: 0.75}
  - {metric: auroc, class: Nodule, no_worse_than_baseline_by: 0.05}
