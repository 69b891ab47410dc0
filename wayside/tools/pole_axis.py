"""Finds a street light's pole within boxes that also hold its arm.

The boxes' centres meet halfway along the arm. Their widths give the arm's length and direction, and their lower edges
tell which end stands on the ground, or whether the pole is in the middle between two arms.
"""

import numpy as np
from scipy.special import softmax

from wayside.core.arrays import Floats, Ints
from wayside.core.groups import sums, take
from wayside.tools.ray_fit import FREEDOM, NEAREST_M, level_under
from wayside.tools.sightings import Scene

THICKNESS_M = 0.25  # of a pole or a lamp: the width of a box that looks along the arm
HEADINGS = np.radians(np.arange(0, 180, 7.5))
# Where the pole is along the arm, from the road outward, and how common each is.
PLACES, PLACE_ODDS = np.array([-0.5, 0.0, 0.5]), np.array([0.05, 0.2, 0.75])


def pole_offsets(scene: Scene, track: Ints, box: Ints, centres: Floats) -> tuple[Floats, Floats]:
    """From each centre to its pole, in plan, and the covariance of that. Zero for a track with none of these boxes."""
    count, boxes = len(centres), take(scene.boxes, box)
    offset = centres[track, :2] - scene.origins[box, :2]
    distance_m = np.linalg.norm(offset, axis=1).clip(NEAREST_M)
    weight = scene.weight[box] / distance_m.clip(10) / np.where(boxes.extra_variance[:, 0] > 0, 100, 1)
    span_m = boxes.width * distance_m - THICKNESS_M
    outward = centres[:, :2] - scene.views.position[scene.view_tree.query(centres)[1], :2]

    arm, best_fit = np.zeros((count, 2)), np.zeros(count)
    for heading in HEADINGS:
        shown = np.abs(np.sin(boxes.azimuth - heading))
        agreement, square = sums(track, weight * shown * span_m, count), sums(track, weight * shown**2, count)
        # The small ridge keeps an arm short that no view shows from the side.
        length_m = agreement.clip(0) / (square + 0.02 * sums(track, weight, count) + 1e-12)
        better = length_m * agreement > best_fit
        arm[better] = length_m[better, None] * [np.cos(heading), np.sin(heading)]
        best_fit[better] = (length_m * agreement)[better]
    arm[(arm * outward).sum(axis=1) < 0] *= -1

    noise = scene.noise
    foot_slope = boxes.slope - boxes.height / 2
    edge = np.hypot(np.radians(noise.angle_deg), noise.edge_px * boxes.pixel)
    variance = ((edge * distance_m) ** 2 + (noise.box_share * boxes.height * distance_m) ** 2) + noise.position_m**2
    variance += boxes.extra_variance[:, 1] * distance_m**2
    ground_z, ground_variance = level_under(scene, centres)
    log_odds = np.empty((len(PLACES), count))
    for row, place in enumerate(PLACES):
        foot_z = scene.origins[box, 2] + foot_slope * np.linalg.norm(offset + place * arm[track], axis=1)
        trusted = scene.weight[box] / variance
        level_z = sums(track, trusted * foot_z, count) + ground_z / ground_variance
        level_z /= sums(track, trusted, count) + 1 / ground_variance
        misfit = scene.weight[box] * np.log1p((foot_z - level_z[track]) ** 2 / variance / FREEDOM)
        misfit = sums(track, misfit, count) + np.log1p((level_z - ground_z) ** 2 / ground_variance / FREEDOM)
        log_odds[row] = np.log(PLACE_ODDS[row]) - (FREEDOM + 1) / 2 * misfit
    belief = softmax(log_odds, axis=0)
    place = PLACES @ belief
    doubt = PLACES**2 @ belief - place**2
    return place[:, None] * arm, doubt[:, None, None] * arm[:, :, None] * arm[:, None]
