names:
  revision_required: Outline needs revision
  revision_free: Outline is right
  lesion_free: No lesion
glossary:
  Sensitivity, specificity: >-
    The share of cases with a finding that the model catches, and the share of cases without it that the model
    clears. Either is easy to raise at the other’s expense, so read them together.
