"""The settings that say who judged a run. This is imported for --help."""

from cxrgate.task.definition import Condition

NAMES, SETUP, ADDRESSES = JUDGE_SETTINGS = ("judge", "judge_setup", "judge_address")
# The view conditions_judges adds the version, which a server may report only when it is called.
JUDGE_CONDITIONS = (
    Condition(NAMES),
    Condition(SETUP, called="judge's model or prompt"),
    Condition(ADDRESSES, required=False, called="judge's address"),
)
