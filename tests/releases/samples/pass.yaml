require:
  - {metric: auroc, class: Effusion, at_least: 0.7}
