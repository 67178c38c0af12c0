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
  NPV: >-
    The share of the cases that the model clears which are truly without the finding.
  PPV in deployment: >-
    The share of alarms that would be true at a stated prevalence, if sensitivity and specificity stay as in this test.
  NPV in deployment: >-
    The share of cleared cases that would be without the finding at a stated prevalence. For a rare finding it is high
    even for a model that flags nothing, so read it beside sensitivity.
  Sensitivity at a fixed specificity: >-
    The share of cases with the finding that are caught, when the threshold is set on these cases to give the stated
    specificity.
  Specificity at a fixed sensitivity: >-
    The share of cases without the finding that are cleared, when the threshold is set on these cases to give the stated
    sensitivity.
  Partial AUROC: >-
    AUROC over only the part of the curve with at least the stated specificity, where false alarms are few.
  Normal studies cleared: >-
    The share of normal studies that could be set aside, while missing no more than the stated share of abnormal ones.
  Net benefit: >-
    True alarms less false ones, for each case, with a false alarm weighted by the odds of the stated risk at which one
    would act. Acting on nobody gives zero.
  Calibration slope: >-
    1 is ideal. Below 1 the scores are too sure of themselves, and above 1 too timid.
  Calibration intercept: >-
    0 is ideal. Below 0 the scores overstate the risk on average, and above 0 they understate it.
