"""How many cases a rule needs, for `cxrgate plan` and for the advice of an inconclusive gate."""
