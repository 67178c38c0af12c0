glossary:
  Sensitivity, specificity: >-
    The share of cases with a finding that the model catches, and the share of cases without it that the model
    clears. Either is easy to raise at the other’s expense, so read them together.
  Precision (PPV): >-
    The share of the model’s alarms that are true. It falls where the finding is rarer than in this test.
  AUROC: >-
    How often a case with the finding gets a higher score than a case without it. Guessing gives 0.5, and 1 is
    perfect.
  AP: >-
    Average precision, over all thresholds. Guessing gives the finding’s prevalence (the share of cases that have
    it), and 1 is perfect.
  Calibration error (ECE): >-
    How far scores are, on average, from how often the finding is really there. Zero is perfect.
