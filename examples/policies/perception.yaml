# A vision-language model on CheXpercept.
name: perception
allow:
  coverage_at_least: 0.99
require:
  - {metric: detection_sensitivity, at_least: 0.85}
  - {metric: detection_specificity, at_least: 0.85}
  - {metric: end_to_end, level: fine, at_least: 0.40}
  - {metric: oracle_passed, stage: detection, every: lesion, at_least: 0.70}
  - {metric: depth, path: revision_required, at_least: 1.5}
  - {metric: latency_p95_ms, at_most: 20000}
