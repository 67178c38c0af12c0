# A pneumothorax triage model, at the operating point that it will be deployed with.
# The acceptance criteria are examples: set your own before the run, and register them with --policy.
name: pneumothorax-triage
require:
  - {metric: auroc, class: Pneumothorax, at_least: 0.85}
  # Either of these alone is met by calling everything, or nothing, positive.
  - {metric: sensitivity, class: Pneumothorax, threshold: 0.05, at_least: 0.70}
  - {metric: specificity, class: Pneumothorax, threshold: 0.05, at_least: 0.75}
  - {metric: deployment_npv, class: Pneumothorax, threshold: 0.05, prevalence: 0.02, at_least: 0.99}
  - {metric: auroc, class: Pneumothorax, every: sex, at_least: 0.80}
