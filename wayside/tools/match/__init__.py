"""Decides which boxes, over a whole drive, show the same asset, and where that asset is."""

from dataclasses import replace

from scipy.special import expit

from wayside.core.arrays import Floats
from wayside.core.detections import Detections
from wayside.knowledge_base.schema import Schema
from wayside.survey.survey import Survey
from wayside.tools.match.affinity import Affinity, rays
from wayside.tools.match.calibrate import calibrate
from wayside.tools.match.merge import merge
from wayside.tools.match.solve import solve
from wayside.tools.sightings import Scene, scene_of
from wayside.tools.triangulate import Tracks, describe


def match(
    survey: Survey, detections: Detections, schema: Schema, appearance: Floats | None = None, affinity: Affinity = rays
) -> Tracks:
    """`appearance` holds a unit vector for each box. A box that is seen from one place only joins no track."""
    return match_scene(scene_of(survey, detections, schema, appearance), affinity)


def match_scene(scene: Scene, affinity: Affinity = rays) -> Tracks:
    scene = replace(scene, noise=calibrate(scene, affinity))
    solution = merge(scene, solve(scene, affinity))
    return describe(scene, solution.label, solution.estimates, expit(solution.evidence / 2))
