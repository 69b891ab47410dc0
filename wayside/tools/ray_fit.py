"""The likelihood of boxes given an asset's centre and size, and the robust fit that maximises it for many at once.

A state is x, y, z and log size. Errors follow Student's t, so that a wrong box loses its pull.
"""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from wayside.core.arrays import Floats, Ints
from wayside.core.groups import sums
from wayside.tools.sightings import Scene, wrapped

FREEDOM = 5.0  # of Student's t
NEAREST_M = 0.5
VAGUE_M = 100.0  # the uncertainty of a position along a direction that nothing constrains
GROUND_GRADE = 0.02  # how fast the ground may leave the route's level
_LOG_PEAK = math.lgamma((FREEDOM + 1) / 2) - math.lgamma(FREEDOM / 2) - math.log(FREEDOM * math.pi) / 2


@dataclass(frozen=True)
class Residuals:
    """Of boxes against states. Arrays (3, n) hold azimuth, slope and log size."""

    error: Floats
    variance: Floats
    distance_m: Floats  # in plan
    toward: Floats  # (3, n): from the camera to the state, scaled to one metre in plan

    def squares(self) -> tuple[Floats, Floats]:
        """The squared errors of direction and of size, in sigmas."""
        squares = self.error**2 / self.variance
        return squares[0] + squares[1], squares[2]

    def log_density(self) -> Floats:
        aim, size = self.squares()
        return (
            _LOG_PEAK
            - math.log(2 * math.pi)
            - np.log(self.variance.prod(axis=0)) / 2
            - (FREEDOM + 2) / 2 * np.log1p(aim / FREEDOM)
            - (FREEDOM + 1) / 2 * np.log1p(size / FREEDOM)
        )


@dataclass(frozen=True)
class Estimates:
    kind: Ints
    state: Floats  # (n, 4)
    information: Floats  # (n, 4, 4): the inverse covariance
    log_prior: Floats  # the density of this height and size for this kind

    def __len__(self) -> int:
        return len(self.kind)


def residuals(scene: Scene, box: Ints, state: Floats) -> Residuals:
    """One state for each box."""
    offset = (state[:, :3] - scene.origins.take(box, axis=0)).T
    distance_m = np.maximum(np.sqrt(offset[0] ** 2 + offset[1] ** 2), NEAREST_M)
    toward = np.divide(offset, distance_m, order="C")
    boxes, (far, near) = scene.boxes, scene.variance_terms
    error = [
        wrapped(boxes.azimuth[box] - np.arctan2(toward[1], toward[0])),
        boxes.slope[box] - toward[2],
        boxes.log_size[box] - state[:, 3] + np.log(distance_m),
    ]
    variance = far.take(box, axis=1) + near.take(box, axis=1) / distance_m**2
    return Residuals(np.array(error), variance, distance_m, toward)


def level_under(scene: Scene, points: Floats) -> tuple[Floats, Floats]:
    """The ground's height at points as the nearest camera implies it, and the variance of that."""
    away_m, view = scene.view_tree.query(points)
    noise = scene.noise
    variance = noise.ground_m**2 + noise.position_m**2 + (GROUND_GRADE * away_m) ** 2
    return scene.views.position[view, 2] - noise.camera_height_m, variance


def fit(scene: Scene, track: Ints, box: Ints, kind: Ints, start: Floats, steps: int) -> Estimates:
    """Reweighted Gauss-Newton steps from `start`, where each `box` shows its `track`."""
    count, kinds, state = len(start), scene.kinds, start.copy()
    weight, size_variance = scene.weight[box], kinds.log_size_sigma[kind] ** 2
    ground_z, lift_variance = level_under(scene, state[:, :3])
    lift_variance += kinds.lift_sigma_m[kind] ** 2

    def prior_errors() -> tuple[Floats, Floats, Floats]:
        under_m = kinds.stands[kind] * np.exp(state[:, 3])
        return ground_z + kinds.lift_m[kind] + under_m - state[:, 2], kinds.log_size[kind] - state[:, 3], under_m

    for _ in range(steps):
        seen = residuals(scene, box, state.take(track, axis=0))
        information, pull = normal_equations(seen, weight, track, count)
        lift_error, size_error, under_m = prior_errors()
        lift_trust = (FREEDOM + 1) / (FREEDOM * lift_variance + lift_error**2)
        size_trust = (FREEDOM + 1) / (FREEDOM * size_variance + size_error**2)
        information[:, 2, 2] += lift_trust
        information[:, [2, 3], [3, 2]] -= (lift_trust * under_m)[:, None]
        information[:, 3, 3] += lift_trust * under_m**2 + size_trust
        information[:, [0, 1], [0, 1]] += VAGUE_M**-2
        pull[:, 2] += lift_trust * lift_error
        pull[:, 3] += size_trust * size_error - lift_trust * lift_error * under_m
        step = np.linalg.solve(information, pull[..., None])[..., 0]
        # The linear model holds only for moves that are small beside the distance.
        distance_m = (sums(track, seen.distance_m, count) + 1) / np.bincount(track, minlength=count).clip(1)
        excess = np.maximum(2 * np.linalg.norm(step[:, :3], axis=1) / distance_m, np.abs(step[:, 3]))
        state += step / np.maximum(excess, 1)[:, None]
    lift_error, size_error, _ = prior_errors()
    return Estimates(
        kind, state, information, log_student(lift_error, lift_variance) + log_student(size_error, size_variance)
    )


def trust(seen: Residuals) -> Floats:
    """The weights (3, n) that make least squares follow Student's t."""
    aim, size = seen.squares()
    aim_trust = (FREEDOM + 2) / (FREEDOM + aim)
    shares = np.array([aim_trust, aim_trust, np.minimum(aim_trust, 1) * (FREEDOM + 1) / (FREEDOM + size)])
    return shares / seen.variance


def jacobian(seen: Residuals) -> list[dict[int, Floats]]:
    """For azimuth, slope and log size: the derivative by each part of the state that it depends on."""
    nearness = 1 / seen.distance_m
    east, north, slope = seen.toward[0] * nearness, seen.toward[1] * nearness, seen.toward[2]
    return [
        {0: -north, 1: east},
        {0: -slope * east, 1: -slope * north, 2: nearness},
        {0: -east, 1: -north, 3: np.ones(len(east))},
    ]


def fit_variance(seen: Residuals, covariance: Floats, track: Ints) -> Floats:
    """The variances (3, n) that the states' own uncertainty gives to what they predict."""
    variances = np.zeros(seen.variance.shape)
    for variance, derivatives in zip(variances, jacobian(seen), strict=True):
        for row, column in combinations_with_replacement(derivatives, 2):
            term = derivatives[row] * derivatives[column] * covariance[:, row, column][track]
            variance += term if row == column else 2 * term
    return variances


def normal_equations(seen: Residuals, weight: Floats, track: Ints, count: int) -> tuple[Floats, Floats]:
    information, pull = np.zeros((4, 4, count)), np.zeros((4, count))
    for derivatives, error, trusted in zip(jacobian(seen), seen.error, trust(seen) * weight, strict=True):
        for row, by_row in derivatives.items():
            weighted = trusted * by_row
            pull[row] += sums(track, weighted * error, count)
            for column in (column for column in derivatives if column >= row):
                information[row, column] += sums(track, weighted * derivatives[column], count)
                information[column, row] = information[row, column]
    return information.transpose(2, 0, 1).copy(), pull.T.copy()


def crossings(scene: Scene, first: Ints, second: Ints) -> tuple[Floats, Floats, Floats]:
    """Where pairs of rays pass closest: the plan distance along each (2, n), the gap (3, n), and the angle's sine."""
    directions, origins = scene.boxes.directions.T.copy(), scene.origins.T.copy()
    one, other = directions.take(first, axis=1), directions.take(second, axis=1)
    baseline = origins.take(second, axis=1) - origins.take(first, axis=1)
    one_square, other_square, shared = 1 + one[2] ** 2, 1 + other[2] ** 2, np.einsum("in,in->n", one, other)
    along_one, along_other = np.einsum("in,in->n", baseline, one), np.einsum("in,in->n", baseline, other)
    spread = np.maximum(one_square * other_square - shared**2, 1e-12)
    reach = np.array([along_one * other_square - along_other * shared, along_one * shared - along_other * one_square])
    reach /= spread
    return reach, baseline + reach[1] * other - reach[0] * one, np.sqrt(spread / (one_square * other_square))


def states_at(scene: Scene, box: Ints, distance_m: Floats) -> Floats:
    """What boxes show if they show something at these distances in plan."""
    points = scene.origins[box] + distance_m[:, None] * scene.boxes.directions[box]
    return np.column_stack([points, scene.boxes.log_size[box] + np.log(distance_m)])


def log_student(error: Floats, variance: Floats) -> Floats:
    return _LOG_PEAK - np.log(variance) / 2 - (FREEDOM + 1) / 2 * np.log1p(error**2 / variance / FREEDOM)
