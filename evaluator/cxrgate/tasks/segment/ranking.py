"""What a comparison of two segmentations says beside its table."""

from collections.abc import Sequence

from cxrgate.stats.paired import Difference


def ranking_notes(differences: Sequence[Difference]) -> list[str]:
    """Whether the run with the higher Dice overall has it at every site."""
    dice = [each for each in differences if each.key.metric == "dice" and each.key.class_name is None]
    sites = {each.key.subgroup: each for each in dice if each.key.subgroup_by == "site" and each.difference is not None}
    if len(sites) < 2 or not (overall := dice[0].difference):
        return []
    leader = f"the {'candidate' if overall > 0 else 'baseline'} has the higher Dice"
    if against := [str(site) for site, each in sites.items() if (each.difference or 0) * overall <= 0]:
        return [f"The ranking does not hold at every site: {leader} overall, but not at {', '.join(against)}."]
    unsure = [str(site) for site, each in sites.items() if each.p_wilcoxon is None or each.p_wilcoxon >= 0.05]
    certainty = (
        f"though Wilcoxon's p is 0.05 or more at {', '.join(unsure)}" if unsure else "with Wilcoxon's p under 0.05"
    )
    return [f"The ranking holds at all {len(sites)} sites: {leader} at each, {certainty}."]
