"""Corrects poor poses from the tracks themselves, so that neighbours closer together than the GPS error come apart."""

from dataclasses import replace

import numpy as np

from wayside.core.arrays import Floats
from wayside.core.groups import sums
from wayside.tools.match.refine import Solution
from wayside.tools.ray_fit import fit, jacobian, residuals, trust
from wayside.tools.sightings import Scene, wrapped

GOOD_POSITION_M, GOOD_ANGLE_DEG = 0.1, 0.3
FEWEST_PER_STOP = 6  # matched boxes; with fewer, a pose would bend to fit any mistake
STEPS = 16
PRIOR_WIDENING = 2.0  # tracks absorb part of the poses' errors, so those are larger than they seem


def worth_adjusting(scene: Scene, solution: Solution) -> bool:
    poor = scene.noise.position_m > GOOD_POSITION_M or scene.noise.angle_deg > GOOD_ANGLE_DEG
    matched = np.bincount(scene.views.stop[scene.boxes.view[solution.label >= 0]], minlength=1)
    return bool(poor and np.median(matched) >= FEWEST_PER_STOP)


def adjust_poses(scene: Scene, solution: Solution) -> Scene:
    """Shifts and turns each stop, and refits the tracks, in turn, while the allowance for pose error narrows."""
    (track, box), estimates, noise = solution.memberships(), solution.estimates, scene.noise
    stop, count = scene.views.stop[scene.boxes.view[box]], scene.views.stop.max() + 1
    sigmas = np.repeat([max(noise.position_m, GOOD_POSITION_M), np.radians(max(noise.angle_deg, GOOD_ANGLE_DEG))], 3)
    prior = (PRIOR_WIDENING * sigmas) ** -2
    correction, moved = np.zeros((count, 6)), scene
    for position_m, angle_deg in np.geomspace(
        [noise.position_m, noise.angle_deg], [GOOD_POSITION_M, GOOD_ANGLE_DEG], STEPS
    ):
        estimates = fit(moved, track, box, estimates.kind, estimates.state, steps=1)
        seen = residuals(moved, box, estimates.state[track])
        # How each error changes with the stop's position and with its turn about x, y and z.
        slopes = np.zeros((3, 6, len(box)))
        for measure, derivatives in zip(slopes, jacobian(seen), strict=True):
            for axis in set(derivatives) - {3}:
                measure[axis] = derivatives[axis]
        slopes[:2, 3:] = _turning(moved.boxes.azimuth[box], moved.boxes.slope[box])
        trusted = trust(seen) * moved.weight[box]
        information, pull = np.tile(np.diag(prior), (count, 1, 1)), -prior * correction
        for row in range(6):
            weighted = slopes[:, row] * trusted
            pull[:, row] -= sums(stop, (weighted * seen.error).sum(axis=0), count)
            for column in range(6):
                information[:, row, column] += sums(stop, (weighted * slopes[:, column]).sum(axis=0), count)
        correction += np.linalg.solve(information, pull[..., None])[..., 0]
        moved = replace(_moved(scene, correction), noise=replace(noise, position_m=position_m, angle_deg=angle_deg))
    return replace(moved, noise=replace(moved.noise, drift_m=max(noise.drift_m, correction[:, :3].std())))


def _turning(azimuth: Floats, slope: Floats) -> Floats:
    """The change (2, 3, n) of azimuth and slope with a small turn about each axis."""
    cosine, sine, stretch = np.cos(azimuth), np.sin(azimuth), 1 + slope**2
    one = np.ones(len(slope))
    return np.array([[-slope * cosine, -slope * sine, one], [stretch * sine, -stretch * cosine, 0 * one]])


def _moved(scene: Scene, correction: Floats) -> Scene:
    views, boxes = scene.views, scene.boxes
    turn = correction[views.stop[boxes.view], 3:]
    azimuth, slope = np.einsum("man,na->mn", _turning(boxes.azimuth, boxes.slope), turn)
    return replace(
        scene,
        views=replace(views, position=views.position + correction[views.stop, :3]),
        boxes=replace(boxes, azimuth=wrapped(boxes.azimuth + azimuth), slope=boxes.slope + slope),
    )
