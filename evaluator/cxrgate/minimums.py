"""How much evidence is too little."""

TOO_FEW = 10
"""With fewer patients or positives than this, a metric is flagged, and a rule on it is inconclusive."""
