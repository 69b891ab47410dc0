"""What the path itself says: the direction of travel, and steady heights."""

import numpy as np
import pandas as pd

from wayside.core.arrays import Floats

_STEP_M = 3.0  # over less than this, a position's noise hides the direction
_GAP_M = 100.0  # a longer step is a break between runs


def travelled_m(positions: Floats) -> Floats:
    """The distance in plan from the first position to each, along the path."""
    return np.concatenate([[0], np.linalg.norm(np.diff(positions[:, :2], axis=0), axis=1).cumsum()])


def travel_heading_deg(positions: Floats) -> Floats:
    """The direction of travel at each position of a path; NaN where it does not move."""
    along = travelled_m(positions)
    run = np.concatenate([[0], (np.diff(along) > _GAP_M).cumsum()])
    first, last = np.searchsorted(run, run), np.searchsorted(run, run, "right") - 1
    behind = (np.searchsorted(along, along - _STEP_M / 2, "right") - 1).clip(first, last)
    ahead = np.searchsorted(along, along + _STEP_M / 2).clip(first, last)
    east, north = (positions[ahead, :2] - positions[behind, :2]).T
    heading = pd.Series(np.where(np.hypot(east, north) > _STEP_M / 3, np.degrees(np.arctan2(east, north)), np.nan))
    # A vehicle that waits at a junction still points the way it came.
    return heading.groupby(run).ffill().groupby(run).bfill().to_numpy()


def steady_heights(positions: Floats, window_m: float = 150) -> Floats:
    """The running median of z along the path. It keeps a hill and drops a consumer GPS's jumps."""
    heights = pd.Series(positions[:, 2], pd.to_timedelta(travelled_m(positions), "s"))
    return heights.rolling(pd.Timedelta(seconds=window_m), center=True).median().to_numpy()
