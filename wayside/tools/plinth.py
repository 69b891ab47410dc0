"""The tilt of a ball. It looks the same at any tilt, but the round plinth that it sits on turns with it."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from wayside.core.arrays import Floats
from wayside.tools.shapes import spread

LEAST_BALL_POINTS, LEAST_PLINTH_POINTS = 30, 6
ROUNDNESS = 0.06  # the most that a ball's points scatter about it, as a share of its radius
LEAST_NOISE_M = 0.005
PLINTH_RADIUS = (0.3, 0.9)  # as shares of the ball's
WORST_SIGMA_DEG = 6.0


@dataclass(frozen=True)
class _Ball:
    centre: Floats
    radius_m: float
    noise_m: float


def tilt_on_plinth(xyz: Floats, around: Floats) -> tuple[Floats, Floats, float] | None:
    """The ball's centre, its axis's step for each metre of rise, and the standard error of that in degrees.

    `around` is the cloud about the ball, the ground included. None unless the points show both a ball and a plinth.
    """
    if (ball := _ball(xyz)) is None:
        return None
    plinth = _plinth(around - ball.centre, ball)
    if len(plinth) < LEAST_PLINTH_POINTS:
        return None

    def misses_m(guess: Floats) -> Floats:
        direction = np.append(guess[:2], 1) / np.hypot(1, np.hypot(*guess[:2]))
        return np.linalg.norm(np.cross(plinth, direction), axis=1) - guess[2]

    low_m, high_m = np.multiply(PLINTH_RADIUS, ball.radius_m)
    bounds = (-1, -1, low_m), (1, 1, high_m)
    fit = least_squares(misses_m, (0, 0, (low_m + high_m) / 2), bounds=bounds, loss="cauchy", f_scale=ball.noise_m)
    on_side = np.abs(fit.fun) < 2.5 * ball.noise_m
    if on_side.sum() < max(LEAST_PLINTH_POINTS, len(plinth) / 2) or fit.active_mask.any():
        return None
    # Seen from one side only, a tilt towards the scanner is much like a narrower plinth.
    covariance = np.linalg.pinv(fit.jac.T @ fit.jac)[:2, :2] * ball.noise_m**2
    sigma_deg = float(np.degrees(np.sqrt(np.trace(covariance))))
    return (ball.centre, np.append(fit.x[:2], 1), sigma_deg) if sigma_deg < WORST_SIGMA_DEG else None


def _ball(xyz: Floats) -> _Ball | None:
    if len(xyz) < LEAST_BALL_POINTS:
        return None
    xyz = xyz[:: 1 + len(xyz) // 1000]
    middle = xyz.mean(axis=0)
    start = (0, 0, 0, np.ptp(xyz, axis=0).max() / 2)
    fit = least_squares(
        lambda guess: np.linalg.norm(xyz - middle - guess[:3], axis=1) - guess[3], start, loss="cauchy", f_scale=0.01
    )
    radius_m, noise_m = float(fit.x[3]), max(spread(fit.fun), LEAST_NOISE_M)
    is_ball = noise_m < ROUNDNESS * radius_m and 1 < np.ptp(xyz[:, 2]) / radius_m < 3
    return _Ball(middle + fit.x[:3], radius_m, noise_m) if is_ball else None


def _plinth(offset: Floats, ball: _Ball) -> Floats:
    """Of the points about a ball's centre, those under it that are neither on it nor on the ground."""
    offset = offset[offset[:, 2] < -0.3 * ball.radius_m]
    out_m = np.hypot(*offset[:, :2].T)
    beside = offset[(out_m > 1.1 * ball.radius_m) & (out_m < 1.1 * ball.radius_m + 0.2), 2]
    if not len(beside):
        return offset[:0]
    # The upper quartile is the footway's level, even where the kerb drops away close by.
    standing = offset[:, 2] > np.quantile(beside, 0.75) + 2 * ball.noise_m
    off_ball = np.linalg.norm(offset, axis=1) > ball.radius_m + 2.5 * ball.noise_m
    return offset[standing & off_ball & (out_m < 1.2 * ball.radius_m)]
