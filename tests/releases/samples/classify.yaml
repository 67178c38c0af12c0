# With chexpercept.yaml and segment.yaml, this uses every key of a policy.
name: every-key
allow:
  coverage_at_least: 0.9
  patients_at_least: 5
  missing_classes: true
  missing_baseline_cases: true
  limited_run: true
require:
  - {metric: auroc, every: class, at_least: 0.6}
  - {metric: auroc, every: [class, site], at_least: 0.6}
  - {metric: map, no_worse_than_baseline_by: 0.2}
  - {metric: map, band: head, at_least: 0.5}
  - {metric: map, seen: true, at_least: 0.5}
  - {metric: mauroc, site: north, at_least: 0.6}
  - {metric: mauroc, subgroup: {sex: F}, at_least: 0.6}
  - {metric: mauroc, group_by: view, group_value: PA, at_least: 0.6}
  - {metric: mauroc, group_by: sex, at_least: 0.6}
  - {metric: auroc_gap, class: Effusion, between: sex, at_most: 0.5}
  - {metric: sensitivity, class: Nodule, threshold: 0.5, at_least: 0.5}
  - {metric: specificity, class: Nodule, threshold: stored, at_least: 0.5}
  - {metric: deployment_npv, class: Nodule, threshold: 0.5, prevalence: 0.02, at_least: 0.5}
  - {metric: mauroc_change, probe: blank, at_most: -0.1}
  - {metric: coverage, at_least: 0.9}
