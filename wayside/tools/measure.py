"""An asset's size, height, facing, lean and reflectivity from its points, each with a standard deviation."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial import KDTree

from wayside.core.arrays import Floats
from wayside.core.records import Measurement
from wayside.knowledge_base.schema import Category
from wayside.survey.tiles import Points
from wayside.tools.ground import Ground
from wayside.tools.plinth import tilt_on_plinth
from wayside.tools.propose.records import Pole
from wayside.tools.propose.standing import Standing
from wayside.tools.propose.stems import SLICE_M, find_stems
from wayside.tools.shapes import UP, fit_box, fit_plane, fit_upright_line, is_plate, spread
from wayside.tools.voxels import cell_of, voxelise

GROUND_SIGMA_M = 0.03
POST_REACH_M = 1.2
LEAST_AXIS_POINTS = 15
SLENDER = 2.4  # a thing that is squatter than this shows no axis
TUBE_FROM_LINE_DEG = 12.5  # the most that the two differ on a cone scanned from one side
BRIGHT_SHARE = 0.9  # a quantile: only the face of a plate, or the bands of a bollard, are meant to reflect


@dataclass(frozen=True)
class Axis:
    point: Floats
    step: Floats  # for each metre of rise
    lean_sigma_deg: float

    def at(self, z: Floats | float) -> Floats:
        return self.point + np.multiply.outer(z - self.point[2], self.step)

    @property
    def direction(self) -> Floats:
        return self.step / np.linalg.norm(self.step)

    @property
    def lean(self) -> Measurement:
        return Measurement(value=np.degrees(np.arctan(np.hypot(*self.step[:2]))), sigma=self.lean_sigma_deg)


def measure(
    points: Points, ground: Ground, category: Category, surroundings: Points | None = None
) -> tuple[Floats, dict[str, Measurement]]:
    """The centre and measurements of one asset, given at least one point of its own.

    A mounted asset leans as its post does, and a ball as its plinth; both are sought in `surroundings`. What the
    points don't show is left out.
    """
    xyz = points.xyz
    axis = _axis(points, ground, category, surroundings)
    box = fit_box(xyz, up=axis.direction if axis else UP)
    # An edge lies up to one spacing beyond the last point.
    edge_m = float(np.hypot(_spacing_m(xyz), 0.01))
    centre, height_m = _centre_and_height(xyz, ground, category, axis)
    centre_height_m = float(ground.over(centre))
    over_ground_m = float(np.hypot(edge_m, GROUND_SIGMA_M))
    found = {
        "point_count": Measurement(value=len(xyz)),
        "width_m": Measurement(value=box.size_m[0], sigma=edge_m),
        "depth_m": Measurement(value=box.size_m[1], sigma=edge_m),
        "height_m": Measurement(value=height_m, sigma=over_ground_m if _stands(category) else edge_m),
        "centre_height_m": Measurement(value=centre_height_m, sigma=over_ground_m),
    }
    if category.form in ("mounted", "any"):
        lowest_m = np.quantile(xyz[:, 2], 0.01) - ground.height(centre)
        found["mounting_height_m"] = Measurement(value=lowest_m, sigma=over_ground_m)
        if len(xyz) >= 8 and box.size_m[0] > 0.2 and is_plate(xyz):
            found["facing_deg"] = _facing(xyz, axis)
    if axis:
        found["lean_deg"] = axis.lean
    if points.intensity.any():
        doubt = np.sqrt(BRIGHT_SHARE * (1 - BRIGHT_SHARE) / len(xyz))
        low, value, high = np.quantile(points.intensity, (BRIGHT_SHARE + doubt * np.array([-1, 0, 1])).clip(0, 1))
        found["reflectivity"] = Measurement(value=value, sigma=(high - low) / 2)
    return centre, found


def centre_of(points: Points, ground: Ground, category: Category) -> Floats:
    """The middle of the plate, head or body; for a pole, the point on its axis at half its height."""
    axis = _axis(points, ground, category, None) if category.form == "pole" else None
    return _centre_and_height(points.xyz, ground, category, axis)[0]


def fit_axis(xyz: Floats) -> Axis | None:
    """Fits a tapering tube. A line through the points would lean with any change in which side was scanned."""
    if len(xyz) < LEAST_AXIS_POINTS or np.ptp(xyz[:, 2]) < SLICE_M:
        return None
    xyz = xyz[:: 1 + len(xyz) // 3000]
    point, step = fit_upright_line(xyz)
    offset = xyz - point

    def misses_m(guess: Floats) -> Floats:
        direction = np.append(guess[2:4], 1) / np.hypot(1, np.hypot(*guess[2:4]))
        relative = offset - np.append(guess[:2], 0)
        along_m = relative @ direction
        return np.linalg.norm(relative - np.outer(along_m, direction), axis=1) - guess[4] - guess[5] * along_m

    start = np.array([0, 0, *step[:2], 0, 0])
    start[4] = np.median(misses_m(start))
    # The bounds keep a flat or noisy patch from passing for the side of a huge tube.
    slack = np.array([1.5 * start[4] + 0.01] * 2 + [0.5, 0.5, start[4] + 0.01, 0.5])
    fit = least_squares(misses_m, start, bounds=(start - slack, start + slack), loss="cauchy", f_scale=0.015)
    # Neighbouring points share their errors, so each slice counts for only a few.
    independent = min(len(xyz), 4 * len(np.unique(cell_of(xyz[:, 2], SLICE_M))))
    sigma = np.sqrt(2 / independent) * max(fit.fun.std(), 0.003) / xyz[:, 2].std()
    return Axis(point + np.append(fit.x[:2], 0), np.append(fit.x[2:4], 1), float(np.degrees(sigma)))


def _stands(category: Category) -> bool:
    return category.form in ("pole", "upright")


def _axis(points: Points, ground: Ground, category: Category, surroundings: Points | None) -> Axis | None:
    xyz = points.xyz
    if category.form == "upright":
        return _body_axis(xyz, ground) or (_ball_axis(xyz, surroundings) if surroundings is not None else None)
    if category.form == "pole":
        stem = max(find_stems(Standing(points, ground)), key=lambda stem: stem.height_m, default=None)
        return _shaft_axis(xyz, stem, stem.top[2]) if stem else None
    if category.form == "flat" or surroundings is None:
        return None
    middle = np.median(xyz, axis=0)
    around = _around(surroundings, middle, 2 * POST_REACH_M)
    stems = [stem for stem in find_stems(Standing(around, ground)) if stem.top[2] > xyz[:, 2].min() - 0.5]
    stem = min(stems, key=lambda stem: stem.distance_m(xyz).min(), default=None)
    if stem is None or stem.distance_m(middle) > POST_REACH_M:
        return None
    return _shaft_axis(around.xyz, stem, xyz[:, 2].min())


def _around(points: Points, middle: Floats, reach_m: float) -> Points:
    points = points[np.flatnonzero(np.abs(points.xyz[:, 0] - middle[0]) < reach_m)]
    return points[np.flatnonzero(np.abs(points.xyz[:, 1] - middle[1]) < reach_m)]


def _body_axis(xyz: Floats, ground: Ground) -> Axis | None:
    over_m = ground.over(xyz)
    body = xyz[(over_m > 0.12 * over_m.max()) & (over_m < 0.93 * over_m.max())]
    if (axis := fit_axis(body)) is None:
        return None
    slender = over_m.max() / axis.direction[2] > SLENDER * fit_box(body, up=axis.direction).size_m[0]
    # A nozzle or a handle can pass for the wide end of a slanting tube, but does not turn a plain line so far.
    line = fit_upright_line(body)[1]
    agreed = axis.direction @ line > np.cos(np.radians(TUBE_FROM_LINE_DEG)) * np.linalg.norm(line)
    return axis if slender and agreed else None


def _ball_axis(xyz: Floats, surroundings: Points) -> Axis | None:
    tilt = tilt_on_plinth(xyz, _around(surroundings, xyz.mean(axis=0), POST_REACH_M).xyz)
    return Axis(*tilt) if tilt else None


def _shaft_axis(xyz: Floats, stem: Pole, below_z: float) -> Axis | None:
    """From the slices of the shaft that carry nothing, above its thicker base."""
    xyz = xyz[(xyz[:, 2] > stem.foot[2] + max(0.2, 0.15 * stem.height_m)) & (xyz[:, 2] < below_z)]
    distance_m, level = stem.distance_m(xyz), cell_of(xyz[:, 2] - stem.foot[2], SLICE_M)
    shaft, beside = distance_m <= stem.radius_m + 0.02, distance_m < stem.radius_m + 0.2
    bare = np.bincount(level, shaft) >= 0.8 * np.bincount(level, beside)
    return fit_axis(xyz[shaft & bare[level]])


def _centre_and_height(xyz: Floats, ground: Ground, category: Category, axis: Axis | None) -> tuple[Floats, float]:
    box = fit_box(xyz, up=axis.direction if axis else UP)
    if category.form == "flat":
        return np.append(box.centre[:2], ground.height(box.centre)), 0.0
    if not _stands(category):
        return box.centre, float(box.size_m[2])
    if axis is None:
        # Arms would pull the middle of a pole's box off its shaft.
        plan = np.median(xyz[:, :2], axis=0) if category.form == "pole" else box.centre[:2]
        axis = Axis(np.append(plan, 0), UP, 0.0)
    foot = axis.at(float(ground.height(axis.at(xyz[:, 2].min()))))
    height_m = max(float(((xyz - foot) @ axis.direction).max()), 0.0)
    return foot + axis.direction * height_m / 2, height_m


def _facing(xyz: Floats, post: Axis | None) -> Measurement:
    """A plate is fixed in front of its post. With no post to tell front from back, the bearing is under 180."""
    normal, offset_m = fit_plane(xyz)
    middle = xyz.mean(axis=0)
    ahead_m = (middle - post.at(middle[2])) @ normal if post else 0.0
    bearing_deg = np.degrees(np.arctan2(*normal[:2]))
    bearing_deg = (bearing_deg + 180 * (ahead_m < 0)) % 360 if abs(ahead_m) > 0.015 else bearing_deg % 180
    breadth_m = max(fit_box(xyz).local(xyz)[:, 0].std(), 0.01)
    sigma = max(spread(offset_m), 0.003) / breadth_m / np.sqrt(min(len(xyz), 25))
    return Measurement(value=bearing_deg, sigma=np.degrees(sigma))


def _spacing_m(xyz: Floats) -> float:
    """The usual distance between points, in the direction in which they are farther apart."""
    even = voxelise(xyz, 0.02)[0]
    if len(even) < 5:
        return float(max(np.ptp(xyz, axis=0).max(), 0.2))
    return float(np.median(KDTree(even).query(even[:: 1 + len(even) // 200], [4])[0]))
