require:
  - {metric: auroc, class: Effusion, at_most: 0.5}
