require:
  - {metric: depth, path: revision_free, at_least: 0.5}
  - {metric: end_to_end, path: revision_free, stage: detection, at_least: 0.2}
  - {metric: oracle_passed, level: coarse, at_least: 0.2}
  - {metric: accuracy, step: detection, at_least: 0.2}
  - {metric: detection_sensitivity, lesion: effusion, at_least: 0.2}
