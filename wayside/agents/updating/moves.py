"""Whether a newcomer near an emptied place is the asset that stood there, or another of its kind."""

from collections.abc import Mapping

import numpy as np
from scipy.stats import t as student

from wayside.agents.updating.pairing import Places
from wayside.core.arrays import Floats, Ints

NEAR_ODDS, NEAR_M = 30.0, 2.5  # a removal and an installation seldom fall within a few metres of each other by chance
LEAST_PAIRS = 8  # to learn from how well a size repeats
USUAL_ERROR_M, LEAST_ERROR_M = 0.06, 0.01
FREEDOM = 2  # a half-hidden asset is measured far worse than the rest


class Moves:
    """Learns from the assets found in their old places how well sizes repeat, and how much they differ within a kind.

    Where all bollards are alike, or the cloud is coarse, sizes then say nothing and distance alone decides.
    """

    def __init__(self, old: Places, new: Places, partner: Mapping[int, int]) -> None:
        row_of = dict(zip(old.owner.tolist(), range(len(old)), strict=True))
        paired = new[np.array(list(partner), int)]
        error_m = np.abs(paired.size_m - old.size_m[[row_of[owner] for owner in partner.values()]])
        self._error_m, self._variety_m = {}, {}
        for name in set(new.category):
            own = paired.category == name
            self._error_m[name] = np.maximum(_scale(error_m[own], USUAL_ERROR_M), LEAST_ERROR_M)
            sizes_m = new.size_m[new.live & (new.category == name)]
            between_m = np.abs(sizes_m - np.roll(sizes_m, len(sizes_m) // 2, axis=0))
            self._variety_m[name] = np.maximum(_scale(between_m, 0), self._error_m[name])

    def log_odds(self, old: Places, new: Places, i: Ints, j: Ints, distance_m: Floats) -> Floats:
        """For each pair of rows, that they are one asset."""
        differ_m = new.size_m[j] - old.size_m[i]
        same, other = (
            student.logpdf(differ_m, FREEDOM, scale=np.reshape([scales[name] for name in new.category[j]], (-1, 2)))
            for scales in (self._error_m, self._variety_m)
        )
        return nearness(distance_m) + np.nansum(same - other, axis=1)


def nearness(distance_m: Floats) -> Floats:
    """The log odds from distance alone."""
    return np.log(NEAR_ODDS / (1 + (distance_m / NEAR_M) ** 2))


def _scale(differences_m: Floats, default_m: float) -> Floats:
    """For each column with enough known values, the scale of a t distribution that covers its middle and its tail."""
    shares = np.array([0.5, 0.9])
    columns = (column[np.isfinite(column)] for column in differences_m.T)
    return np.array(
        [
            (np.quantile(known, shares) / student.ppf((1 + shares) / 2, FREEDOM)).max()
            if len(known) >= LEAST_PAIRS
            else default_m
            for known in columns
        ]
    )
