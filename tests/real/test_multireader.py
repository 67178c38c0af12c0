"""Obuchowski and Rockette's method on Van Dyke's study, against R."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import f

from cxrgate.stats.multireader import obuchowski_rockette


def test_van_dykes_two_modalities_differ_as_r_finds(shared):
    folder = shared / "data" / "statistics"
    expected = pd.read_csv(folder / "expected.csv").query("name.str.startswith('vandyke')").set_index("item")["value"]
    aucs, influences = [], []
    for _, reads in pd.read_csv(folder / "vandyke.csv").sort_values("case").groupby(["treatment", "reader"]):
        ill, well = (reads.rating[reads.truth == truth].to_numpy() for truth in (1, 0))
        wins = (np.sign(ill[:, None] - well) + 1) / 2
        aucs.append(wins.mean())
        placements = wins.mean(axis=1), wins.mean(axis=0)
        influences.append(np.hstack([(each - aucs[-1]) / np.sqrt(len(each) * (len(each) - 1)) for each in placements]))
    aucs, influences = np.array(aucs), np.array(influences)
    paired = influences[:5] - influences[5:]
    found = obuchowski_rockette(aucs[:5] - aucs[5:], paired @ paired.T)
    statistic = (found.value / found.standard_error) ** 2
    ours = {
        **{"F": statistic, "df": found.degrees_of_freedom, "p": f.sf(statistic, 1, found.degrees_of_freedom)},
        **{"low": found.value - found.margin, "high": found.value + found.margin},
    }
    assert ours == pytest.approx(expected[list(ours)].to_dict(), abs=1e-9)
