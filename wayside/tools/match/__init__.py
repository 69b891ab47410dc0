"""Decides which boxes, over a whole drive, show the same asset, and where that asset is."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from wayside.core.arrays import Floats
from wayside.core.detections import Detections
from wayside.core.groups import sums
from wayside.knowledge_base.schema import Schema
from wayside.survey.survey import Survey
from wayside.tools.match.adjust import adjust_poses, worth_adjusting
from wayside.tools.match.affinity import Affinity, rays
from wayside.tools.match.calibrate import calibrate
from wayside.tools.match.cluster import cluster
from wayside.tools.match.merge import merge
from wayside.tools.match.refine import Solution
from wayside.tools.match.search import solve
from wayside.tools.match.stacks import with_stacked
from wayside.tools.sightings import Scene, scene_of
from wayside.tools.triangulate import Tracks, describe, locate

ADJUSTMENTS = 3
ROUGH_ANGLE_DEG = 1.0


def match(
    survey: Survey, detections: Detections, schema: Schema, appearance: Floats | None = None, affinity: Affinity = rays
) -> Tracks:
    """`appearance` holds a unit vector for each box. A box that is seen from one place only joins no track."""
    tracks = match_scene(scene_of(survey, detections, schema, appearance), affinity)
    return with_stacked(tracks, detections, schema) if survey.angle_sigma_deg >= ROUGH_ANGLE_DEG else tracks


def match_scene(scene: Scene, affinity: Affinity = rays, *, refine: bool = True) -> Tracks:
    """The affinity proposes which boxes belong together, and geometry decides, unless `refine` is off."""
    if not refine:
        label = cluster(scene, affinity)
        estimates = locate(scene, label)
        return describe(scene, label, estimates, np.ones(len(estimates)))
    scene = replace(scene, noise=calibrate(scene, affinity))
    solution = solve(scene, affinity)
    if worth_adjusting(scene, solution):
        given = scene
        for _ in range(ADJUSTMENTS):
            scene = adjust_poses(given, solution)
            scene = replace(scene, noise=calibrate(scene, affinity))
            solution = solve(scene, affinity)
    solution = merge(scene, solution)
    return describe(scene, solution.label, solution.estimates, _belief(scene, solution))


def _belief(scene: Scene, solution: Solution) -> Floats:
    """A detector repeats a mistake from frame to frame, so rays can agree on a thing of another category.

    Such boxes are weak, and stop when the camera comes close.
    """
    track, box = solution.memberships()
    score, count = scene.boxes.score[box].clip(1e-3, 1), len(solution.evidence)
    typical_score = sums(track, score**2, count) / sums(track, score, count)
    return expit(solution.evidence / 2) * typical_score ** (0.5 + solution.overlooked / 4)
