# A segmentation model must hold up at every hospital, not only on average.
name: segmentation-at-every-site
require:
  - {metric: dice, every: site, at_least: 0.85}
  - {metric: catastrophic, at_most: 0.05}
