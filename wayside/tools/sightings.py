"""Boxes as measurements: a bearing, a slope and an apparent size each, with how far each may be out."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from wayside.core.arrays import Floats, Ints, Mask, Strings
from wayside.core.detections import Detections
from wayside.core.groups import take
from wayside.knowledge_base.schema import Category, Schema
from wayside.survey.survey import Survey

STOP_RADIUS_M = 1.0  # frames this close together give no parallax, and count as one stop
INDEPENDENT_AFTER_M = 2.5  # frames closer than this repeat each other's errors, so they share one vote
# In video, attitude error wanders smoothly. A fit absorbs it as a wrong range, so residuals cannot reveal it.
WANDER_DEG = 0.4
SECTOR = np.radians(20)  # frames of one stop that look this far apart show different things
EDGE_PX = 2.0
STEEPEST_SLOPE = 12.0


@dataclass(frozen=True)
class Noise:
    """Standard deviations, and the one fact about the rig that poses do not give."""

    position_m: float
    angle_deg: float
    drift_m: float  # the error that neighbouring poses share, which no number of rays averages away
    edge_px: float = 1.5  # of a box's edge, whatever the box's size
    box_share: float = 0.05  # of a box's centre, as a share of its size
    camera_height_m: float = 2.0
    ground_m: float = 0.6  # of the ground beside the route, about the level that the camera's height implies


@dataclass(frozen=True)
class Views:
    position: Floats
    azimuth: Floats  # of the optical axis, anticlockwise from +x
    elevation: Floats
    half_field: Floats  # (n, 2): radians across and up
    stop: Ints  # rises along the drive
    travelled_m: Floats
    outlook: Ints  # shared by the views of one stop that look the same way
    stop_weight: Floats  # under 1 where stops are dense


@dataclass(frozen=True)
class Sightings:
    view: Ints
    kind: Ints  # index into Kinds
    azimuth: Floats
    slope: Floats  # rise over distance in plan, halfway between the box's top and bottom
    width: Floats  # in azimuth
    height: Floats  # in slope
    log_size: Floats  # log of height, or of width for flat things
    pixel: Floats  # radians
    extra_variance: Floats  # (n, 3): what the image's edge cuts off
    score: Floats

    @property
    def directions(self) -> Floats:
        """Scaled to one metre in plan."""
        return np.column_stack([np.cos(self.azimuth), np.sin(self.azimuth), self.slope])

    def overlap(self, first: Ints, second: Ints) -> tuple[Floats, Floats]:
        """The area that pairs of boxes share: over their union, and over the smaller of the two."""
        shared = np.ones(len(first))
        offsets = wrapped(self.azimuth[first] - self.azimuth[second]), self.slope[first] - self.slope[second]
        for offset, span in zip(offsets, (self.width, self.height), strict=True):
            shared *= ((span[first] + span[second]) / 2 - np.abs(offset)).clip(0, np.minimum(span[first], span[second]))
        areas = np.array([self.width[end] * self.height[end] for end in (first, second)])
        return shared / (areas.sum(axis=0) - shared), shared / areas.min(axis=0)


@dataclass(frozen=True)
class Kinds:
    """What is known of each category before any box is seen."""

    name: Strings
    form: Strings
    log_size: Floats
    log_size_sigma: Floats
    stands: Floats  # the share of its size that lies under its centre, for what stands on the ground; else 0
    lift_m: Floats  # how far over the ground the rest puts its centre
    lift_sigma_m: Floats


@dataclass(frozen=True)
class Scene:
    views: Views
    boxes: Sightings
    kinds: Kinds
    noise: Noise
    appearance: Floats | None = None  # a unit vector for each box

    def __len__(self) -> int:
        return len(self.boxes.view)

    def only(self, boxes: Ints | Mask, views: Ints | None = None) -> "Scene":
        """Some boxes. `views`, in rising order, must hold theirs."""
        part = replace(self, boxes=take(self.boxes, boxes))
        if views is not None:
            renumbered = replace(part.boxes, view=np.searchsorted(views, part.boxes.view))
            part = replace(part, views=take(self.views, views), boxes=renumbered)
        return part if self.appearance is None else replace(part, appearance=self.appearance[boxes])

    @cached_property
    def view_and_kind(self) -> Ints:
        """Shared by the boxes of one category in one frame."""
        return self.boxes.view * len(self.kinds.name) + self.boxes.kind

    @cached_property
    def view_tree(self) -> KDTree:
        return KDTree(self.views.position)

    @cached_property
    def view_weight(self) -> Floats:
        _, outlook, repeats = np.unique(self.views.outlook, return_inverse=True, return_counts=True)
        return self.views.stop_weight / repeats[outlook]

    @cached_property
    def weight(self) -> Floats:
        return self.view_weight[self.boxes.view]

    @cached_property
    def origins(self) -> Floats:
        return self.views.position[self.boxes.view]

    @cached_property
    def variance_terms(self) -> tuple[Floats, Floats]:
        """Two arrays (3, n). The variances of azimuth, slope and log size are the first + the second / distance²."""
        boxes, noise = self.boxes, self.noise
        form = self.kinds.form[boxes.kind]
        pole, flat = form == "pole", form == "flat"
        stretch = 1 + boxes.slope**2
        edge = (noise.edge_px * boxes.pixel) ** 2
        in_video = self.views.stop_weight[boxes.view] < 1
        aim = np.radians(noise.angle_deg) ** 2 + in_video * np.radians(WANDER_DEG) ** 2 + edge / 2
        # From above or below, a box also takes in the thing's depth, of which its width is the only hint.
        depth_share = np.where(flat | pole, 0, 0.4 * boxes.slope * (boxes.width / boxes.height).clip(0.4, 2))
        size_px = np.where(flat, boxes.width, boxes.height / stretch)
        far = [
            aim * stretch + (np.where(pole, 0.15, 0) ** 2 + noise.box_share**2) * boxes.width**2,
            aim * stretch**2 + (noise.box_share * boxes.height) ** 2,
            2 * edge / size_px**2 + (2 * noise.box_share) ** 2 + depth_share**2 + np.where(flat, 0.1, 0) ** 2,
        ]
        # The top of a pole's box may be the tip of its arm, nearer or further than the pole.
        pose, arm = np.full(len(pole), noise.position_m**2), np.where(pole, 0.7**2, 0)
        near = [pose, pose * stretch + arm * boxes.slope**2, pose + arm]
        return np.array(far) + boxes.extra_variance.T, np.array(near)


def scene_of(survey: Survey, detections: Detections, schema: Schema, appearance: Floats | None = None) -> Scene:
    names, kind = np.unique(detections.category, return_inverse=True)
    kinds = kinds_of(names, schema)
    fields = np.array(
        [
            [np.pi, np.pi] if camera.model == "equirectangular"
            else np.arctan([camera.width / camera.fx / 2, camera.height / camera.fy / 2])
            for camera in survey.cameras
        ]
    )  # fmt: skip
    half_field = fields[survey.camera_index]
    sideways = np.abs(survey.world_from_camera[:, 2, 0]) > np.abs(survey.world_from_camera[:, 2, 1])
    half_field[sideways] = half_field[sideways, ::-1]
    views = views_along(survey.positions, survey.world_from_camera[:, :, 2], half_field, survey.station)
    boxes = _sight(survey, detections, kind, kinds.form[kind] == "flat", sideways[detections.frame])
    noise = Noise(survey.position_sigma_m, survey.angle_sigma_deg, drift_m=survey.position_sigma_m)
    return Scene(views, boxes, kinds, noise, appearance)


def views_along(position: Floats, forward: Floats, half_field: Floats, station: Ints) -> Views:
    stop, points = np.empty(len(position), int), position.tolist()
    starts: list[list[float]] = []
    for view in np.argsort(station, kind="stable").tolist():
        if not starts or math.dist(points[view], starts[-1]) > STOP_RADIUS_M:
            starts.append(points[view])
        stop[view] = len(starts) - 1
    steps_m = np.linalg.norm(np.diff(starts, axis=0), axis=1)
    spacing_m = np.maximum(np.append(steps_m, STOP_RADIUS_M), np.insert(steps_m, 0, STOP_RADIUS_M))
    azimuth, elevation = np.arctan2(forward[:, 1], forward[:, 0]), np.arcsin(forward[:, 2].clip(-1, 1))
    sector = np.where(half_field[:, 0] < np.pi, np.round(azimuth / SECTOR) + 20 * np.round(elevation / SECTOR), 0)
    return Views(
        position=position,
        azimuth=azimuth,
        elevation=elevation,
        half_field=half_field,
        stop=stop,
        travelled_m=np.cumsum([0, *steps_m])[stop],
        outlook=stop * 400 + sector.astype(int),
        stop_weight=np.minimum(spacing_m / INDEPENDENT_AFTER_M, 1)[stop],
    )


def kinds_of(names: Strings, schema: Schema) -> Kinds:
    """Takes the schema's plausible ranges as two standard deviations each way."""
    known = [schema.categories.get(name, Category()) for name in names]
    form = np.array([category.form for category in known], str)
    sizes_m = np.reshape([each.width_m if each.form == "flat" else each.height_m for each in known], (-1, 2))
    log_sizes = np.log(sizes_m.clip(0.05))
    lifts_m = np.reshape([category.centre_height_m for category in known], (-1, 2))
    stands = np.isin(form, ["upright", "pole"])
    return Kinds(
        name=names,
        form=form,
        log_size=log_sizes.mean(axis=1),
        log_size_sigma=np.maximum(np.ptp(log_sizes, axis=1) / 4, 0.1),
        stands=stands / 2,
        lift_m=np.where(stands, 0, lifts_m.mean(axis=1)),
        # Parked cars and hedges often hide a pole's foot.
        lift_sigma_m=np.select([form == "pole", stands], [0.6, 0.05], np.ptp(lifts_m, axis=1) / 4),
    )


def wrapped(angle: Floats) -> Floats:
    return angle - 2 * np.pi * np.rint(angle / (2 * np.pi))


def _sight(survey: Survey, detections: Detections, kind: Ints, flat: Mask, sideways: Mask) -> Sightings:
    x1, y1, x2, y2 = detections.xyxy.T
    x, y = detections.centres.T
    azimuths, slopes = np.empty((2, 4, len(detections)))
    for side, pixels in enumerate([(x1, y), (x2, y), (x, y1), (x, y2)]):
        east, north, up = survey.rays(detections.frame, np.column_stack(pixels)).T
        azimuths[side] = np.arctan2(north, east)
        slopes[side] = (up / np.hypot(east, north).clip(1e-9)).clip(-STEEPEST_SLOPE, STEEPEST_SLOPE)
    facts = [(each.width, each.height, each.pixels_per_radian, each.model == "pinhole") for each in survey.cameras]
    columns, rows, per_radian, has_edges = np.array(facts, float)[survey.camera_index[detections.frame]].T
    cut = np.array([np.minimum(x1, columns - 1 - x2), np.minimum(y1, rows - 1 - y2)]) < EDGE_PX
    cut &= has_edges > 0
    # A camera on its side sees an asset's height along its rows.
    for array in (azimuths, slopes, cut):
        array[:, sideways] = np.roll(array[:, sideways], len(array) // 2, axis=0)
    turn = wrapped(azimuths[1] - azimuths[0])
    width, height = (np.maximum(np.abs(span), 1 / per_radian) for span in (turn, slopes[2] - slopes[3]))
    return Sightings(
        view=detections.frame,
        kind=kind,
        azimuth=wrapped(azimuths[0] + turn / 2),
        slope=(slopes[2] + slopes[3]) / 2,
        width=width,
        height=height,
        log_size=np.log(np.where(flat, width, height)),
        pixel=1 / per_radian,
        extra_variance=np.column_stack(
            [cut[0] * (width / 2) ** 2, cut[1] * (height / 3) ** 2, np.where(flat, cut[0], cut[1]) * 0.5**2]
        ),
        score=detections.score,
    )
