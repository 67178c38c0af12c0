names:
  band head: Common findings
  band medium: Less common findings
  band tail: Rare findings
  errors: All kinds
  missed_findings: Missed finding
  missed: Missed finding
  false_findings: False finding
  "false": False finding
  wrong_side: Wrong side
  wrong_severity: Wrong severity
  invented_prior: Invented prior study
glossary:
  Judge: >-
    A language model that reads each draft and its reference, and says which findings each has and where they differ.
    It can be wrong, so it is tested first.
  BLEU, ROUGE-L: >-
    Two measures, from 0 to 1, of the words that a draft shares with its reference. They cannot tell “no pneumothorax”
    from “large pneumothorax”.
