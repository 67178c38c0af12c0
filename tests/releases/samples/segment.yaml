require:
  - {metric: dice, at_least: 0.6}
  - {metric: dice_drop, subgroup: {site: south}, at_most: 0.3}
