"""Learns a survey's noise from its own boxes: how good the poses and the boxes are, and how high the camera rides."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree

from wayside.core.arrays import Floats
from wayside.core.groups import ranks
from wayside.tools.match.affinity import Affinity
from wayside.tools.match.refine import Solution
from wayside.tools.match.search import solve_patch
from wayside.tools.ray_fit import Estimates, fit_variance, level_under, residuals, trust
from wayside.tools.sightings import Noise, Scene

SAMPLE_BOXES = 1500
SAMPLE_STRETCHES = 3
SAMPLE_IN_VIEW = 30  # the strongest boxes of one category in one frame
# Poses rarely say how good they are. These are tried, as metres and degrees, when most boxes find no track.
WORSE_POSES = [(0.3, 0.5), (1.2, 1.5)]
WELL_MATCHED = 0.6
FITTED = {"position_m": 0.03, "angle_deg": 0.1, "edge_px": 0.7, "box_share": 0.015}  # each with its least value
PRIOR_LOG_SIGMA = 0.4
FEWEST_STANDING, ALONE_M = 5, 6.0
LEAST_GROUND_M = 0.12  # a kerb


def calibrate(scene: Scene, affinity: Affinity) -> Noise:
    sample = _sample(scene)
    sample = sample.only(ranks(sample.view_and_kind, sample.boxes.score) < SAMPLE_IN_VIEW)
    solution = solve_patch(sample, affinity)
    for position_m, angle_deg in WORSE_POSES:
        sizes = np.bincount(solution.label + 1, minlength=1)
        matched = (solution.label >= 0) & (sizes[solution.label + 1] > 2)
        if sample.boxes.score[matched].sum() >= WELL_MATCHED * sample.boxes.score.sum():
            break
        if position_m > sample.noise.position_m:
            looser = replace(sample, noise=replace(sample.noise, position_m=position_m, angle_deg=angle_deg))
            rival = solve_patch(looser, affinity)
            if rival.evidence.sum() > solution.evidence.sum():
                sample, solution = looser, rival
    return _refit_noise(sample, solution)


def _sample(scene: Scene) -> Scene:
    """A few stretches, spread along the drive."""
    if len(scene) <= SAMPLE_BOXES:
        return scene
    stop = scene.views.stop[scene.boxes.view]
    starts = np.linspace(0, len(scene), 2 * SAMPLE_STRETCHES + 1)[1::2] - SAMPLE_BOXES / SAMPLE_STRETCHES / 2
    places = starts.astype(int)[:, None] + [0, SAMPLE_BOXES // SAMPLE_STRETCHES - 1]
    first, last = np.sort(stop)[places].T
    # A crowded stretch must still be long enough to show its assets from several stops.
    inside = ((scene.views.stop[:, None] >= first) & (scene.views.stop[:, None] <= np.maximum(last, first + 6))).any(1)
    return scene.only(inside[scene.boxes.view], np.flatnonzero(inside))


def _refit_noise(scene: Scene, solution: Solution) -> Noise:
    """The likeliest noise, given the tracks of three boxes or more. With few of them it stays near the scene's own."""
    solution = solution.keeping(np.bincount(solution.memberships()[0], minlength=len(solution.estimates)) > 2)
    track, box = solution.memberships()
    part, state, rows = scene.only(box), solution.estimates.state[track], np.arange(len(box))
    # A fit absorbs a share of each error, so the errors look smaller than they are.
    seen, weight = residuals(part, rows, state), scene.weight[box]
    absorbed = fit_variance(seen, np.linalg.inv(solution.estimates.information), track) * trust(seen) * weight
    inflation = 1 / np.sqrt(1 - absorbed.clip(max=0.9))
    least = np.log(list(FITTED.values()))
    start = np.log([max(getattr(scene.noise, name), floor) for name, floor in FITTED.items()])

    def noise_at(logs: Floats) -> Noise:
        return replace(scene.noise, **dict(zip(FITTED, np.exp(logs).tolist(), strict=True)))

    def surprise(logs: Floats) -> float:
        seen = residuals(replace(part, noise=noise_at(logs)), rows, state)
        likelihood = weight @ replace(seen, error=seen.error * inflation).log_density()
        return float(((logs - start) ** 2).sum() / (2 * PRIOR_LOG_SIGMA**2) - likelihood)

    noise = noise_at(minimize(surprise, start, bounds=[(low, low + 7) for low in least], tol=1e-4).x)
    noise = replace(noise, drift_m=max(noise.drift_m, noise.position_m))
    return _refit_ground(replace(scene, noise=noise), solution.estimates)


def _refit_ground(scene: Scene, estimates: Estimates) -> Noise:
    """From things that stand alone, since a row may be a ghost row that floats or is sunk."""
    noise, places = scene.noise, np.column_stack([estimates.state[:, :2], estimates.kind * 2 * ALONE_M])
    standing = np.isin(scene.kinds.form[estimates.kind], ["upright", "flat"])
    standing &= KDTree(places).query_ball_point(places, ALONE_M, return_length=True) <= 2
    if standing.sum() < FEWEST_STANDING:
        return noise
    state, kind = estimates.state[standing], estimates.kind[standing]
    foot_m = state[:, 2] - scene.kinds.stands[kind] * np.exp(state[:, 3]) - level_under(scene, state[:, :3])[0]
    level_m = float(np.median(foot_m))
    scatter_m = np.hypot(1.48 * np.median(np.abs(foot_m - level_m)), noise.ground_m / np.sqrt(len(foot_m)))
    return replace(noise, camera_height_m=noise.camera_height_m - level_m, ground_m=max(scatter_m, LEAST_GROUND_M))
