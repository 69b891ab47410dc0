"""A road that bends and climbs. Places on it are given as metres along it and metres left of its centre line."""

import numpy as np

from wayside.core.arrays import Floats

LANE_M = 3.5
PARKING_M = 4.65  # to the middle of a parking lane
KERB_M = 5.75
FRONTAGE_M = 10.5
KERB_HEIGHT_M = 0.13
CAMBER = 0.02
RUN_OUT_M = 90.0  # the road goes on past both ends of the survey


class Road:
    def __init__(self, seed: int, length_m: float) -> None:
        self.length_m = length_m
        self._phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, 5)
        self._along_m = np.arange(-RUN_OUT_M, length_m + RUN_OUT_M + 1)
        heading = np.radians(self.heading_deg(self._along_m - 0.5))
        steps = np.cumsum([np.sin(heading), np.cos(heading)], axis=1)
        self._centre_line = steps - steps[:, [int(RUN_OUT_M)]]

    def heading_deg(self, along_m: Floats) -> Floats:
        """It swings by under 90 degrees either way, so the road never meets itself."""
        start, tight, wide = self._phases[:3]
        return np.degrees(start + 0.35 * np.sin(along_m / 90 + tight) + 0.7 * np.sin(along_m / 700 + wide))

    def height_m(self, along_m: Floats, left_m: Floats | float) -> Floats:
        short, long = self._phases[3:]
        crown = 1.2 * np.sin(along_m / 70 + short) + 6 * np.sin(along_m / 600 + long)
        aside = np.abs(left_m)
        return crown - CAMBER * np.minimum(aside, KERB_M) + KERB_HEIGHT_M * (aside > KERB_M)

    def slope_deg(self, along_m: Floats, left_m: Floats) -> tuple[Floats, Floats]:
        """How steeply the ground rises ahead, and to the left."""
        ahead = self.height_m(along_m + 0.5, left_m) - self.height_m(along_m - 0.5, left_m)
        return np.degrees(ahead), np.degrees(-CAMBER * np.sign(left_m) * (np.abs(left_m) < KERB_M))

    def ground(self, along_m: Floats, left_m: Floats | float) -> Floats:
        """Points (n, 3) on the ground."""
        x, y = (np.interp(along_m, self._along_m, axis) for axis in self._centre_line)
        heading = np.radians(self.heading_deg(along_m))
        return np.column_stack(
            [x - left_m * np.cos(heading), y + left_m * np.sin(heading), self.height_m(along_m, left_m)]
        )
