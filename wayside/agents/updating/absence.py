"""Whether an asset that a survey did not find is gone, or was only out of sight."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from wayside.agents.perception.subjects import has_its_shape
from wayside.agents.updating.covers import stations_showing_bare_ground
from wayside.core.arrays import Floats, Mask
from wayside.core.records import Asset, Status
from wayside.knowledge_base.schema import Category
from wayside.survey.survey import Survey
from wayside.survey.tiles import Points
from wayside.tools.ground import Ground
from wayside.tools.shapes import surrounded_share
from wayside.tools.visibility import Occluders

SIGHT_M = 25.0  # farther off, a small asset may leave no points at all
CLEAR_SHARE = 0.8
LEAST_CLEAR_STATIONS = 2
LEAST_EARLIER_POINTS = 8
SOLID_POINTS = 20
STRAY_POINTS = 2
GROUND_CLEARANCE_M = 0.18  # a kerb's height
CAR_ROOF_M = 1.6  # a pole is sought above this, where a car parked beside its place leaves no points
SURVEYED_MARGIN_M = 0.3
UNMEASURED_MARGIN_M = 1.0
FLAT_MARGIN_M = 0.5  # if its place is less sure than this, bare ground there says nothing
WIDEST_GUESS_M = 1.0  # for an asset with no stated width
WIDEST_POST_M = 0.45
SHADOW_M = 0.6
SHADOW_SECTORS, SCANNED_SHARE = 6, 0.8  # a shadow's edge through a place leaves two sectors about it empty


@dataclass(frozen=True)
class Absence:
    gone: bool
    reason: str


class Scene:
    """The points about some places where assets used to be."""

    def __init__(self, survey: Survey, points: Points, listed_error_m: float | None = None) -> None:
        """`listed_error_m` is how far out a register's positions are, where that is known."""
        self._survey, self._points = survey, points
        self._listed_margin_m = (
            UNMEASURED_MARGIN_M if listed_error_m is None else max(listed_error_m, SURVEYED_MARGIN_M)
        )

    @cached_property
    def _plan(self) -> KDTree:
        return KDTree(self._points.xyz[:, :2], balanced_tree=False)

    @cached_property
    def _ground(self) -> Ground:
        return Ground(self._points)

    @cached_property
    def _occluders(self) -> Occluders:
        return Occluders(self._points)

    def _column(self, place: Floats, radius_m: float) -> Floats:
        return self._points.xyz[self._plan.query_ball_point(place[:2], radius_m)]

    def absence(self, asset: Asset, place: Floats, category: Category) -> Absence:
        """`place` is where the asset should be, in the survey's local frame."""
        point_count = asset.measured("point_count") or 0
        if asset.source == "register":
            margin_m = self._listed_margin_m
        else:
            margin_m = SURVEYED_MARGIN_M if asset.source == "survey" and point_count else UNMEASURED_MARGIN_M
        listed_well = asset.source == "register" and margin_m <= FLAT_MARGIN_M
        if category.form == "any" or (category.form == "flat" and not (asset.support or listed_well)):
            return Absence(False, "Not found, and a cloud cannot show that an asset of this kind is gone.")
        if not _surely_stood(asset):
            return Absence(False, "Not found, but it was never surely there.")
        if not len(self._column(place, 3.0)):
            return Absence(False, "The cloud does not cover its place.")

        if category.form == "flat":
            if stations := stations_showing_bare_ground(self._survey, asset, place, self._ground, self._occluders):
                return Absence(True, f"Its place was in clear view from {stations} stations, and shows bare ground.")
            return Absence(False, "Not found, but its place was hidden or is not plainly bare.")

        ground_z = float(self._ground.height(place[:2]))
        radius_m, low_z, high_z = _body(asset, place, margin_m, ground_z, category)
        column = self._column(place, radius_m)
        body = column[(column[:, 2] > low_z) & (column[:, 2] < high_z)]
        if category.form == "mounted":
            body = _without_post(body, column, ground_z, low_z)
        if len(body) > STRAY_POINTS:
            return Absence(False, f"Not found, but {len(body)} points of the cloud lie in its place.")

        middle = np.array([*place[:2], (low_z + high_z) / 2])
        # A scanner that looks only downward leaves every high place empty.
        if point_count < LEAST_EARLIER_POINTS and self._column(place, SIGHT_M / 2)[:, 2].max() < middle[2]:
            return Absence(False, "The cloud does not reach as high as its place.")
        in_sight = self._in_sight(middle)
        # A scanner looks sideways. The ground about a place is scanned only if beams came through it, and a high place
        # over shadowed ground is reached only if the nearest station sees it.
        about = self._column(place, radius_m + SHADOW_M)
        scanned = surrounded_share(about[about[:, 2] < high_z, :2] - place[:2], SHADOW_SECTORS) >= SCANNED_SHARE
        if not scanned and (category.form == "upright" or not in_sight[:1].any()):
            return Absence(False, "Its place was hidden, in the scanner's shadow.")
        if (clear := int(in_sight.sum())) < LEAST_CLEAR_STATIONS:
            return Absence(False, "Its place was hidden from the road.")
        return Absence(True, f"Its place was in clear view from {clear} stations, and the cloud shows nothing there.")

    def _in_sight(self, middle: Floats) -> Mask:
        """From each station in range, the nearest first."""
        frames = self._survey.frames_near(middle, SIGHT_M)
        _, first = np.unique(self._survey.station[frames], return_index=True)
        stations = self._survey.positions[frames[first]]
        stations = stations[np.argsort(np.linalg.norm(stations - middle, axis=1))]
        return self._occluders.clear_share(stations, middle, SURVEYED_MARGIN_M) >= CLEAR_SHARE


def _surely_stood(asset: Asset) -> bool:
    """One in review counts if it had points of its own, and nothing was held against it but few or weak boxes."""
    if asset.status == Status.VERIFIED:
        return True
    excused = {"evidence", "sightings", "rays"} if has_its_shape(asset) else {"evidence"}
    doubts = {check.name for check in asset.checks if check.outcome != "pass"}
    if doubts and doubts <= asset.attributes.keys():  # only a finding was in dispute, and not the asset
        return True
    doubts -= asset.attributes.keys()
    placed = has_its_shape(asset) or bool(asset.support and asset.support.ray_misfit is not None)
    return placed and doubts <= excused and (asset.measured("point_count") or 0) >= SOLID_POINTS


def _body(
    asset: Asset, place: Floats, margin_m: float, ground_z: float, category: Category
) -> tuple[float, float, float]:
    """An upright cylinder that the asset would put points in: its radius, its bottom and its top."""
    floor_z = ground_z + GROUND_CLEARANCE_M
    if category.form == "pole":
        return margin_m + 0.2, ground_z + CAR_ROOF_M, ground_z + category.height_m[0] + 1
    if width_m := asset.measured("width_m"):
        radius_m = margin_m + min(width_m, category.width_m[1]) / 2
    else:
        radius_m = float(np.hypot(margin_m, min(category.width_m[1], WIDEST_GUESS_M) / 2))
    if category.form == "upright":
        return radius_m, floor_z, floor_z + max(asset.measured("height_m") or category.height_m[1], 0.3)
    lowest_m, highest_m = category.centre_height_m
    if asset.source == "survey" and asset.measured("point_count"):
        half_m = max(0.4 * (asset.measured("height_m") or 0), 0.15)
    elif lowest_m <= place[2] - ground_z <= highest_m:
        half_m = UNMEASURED_MARGIN_M / 2
    else:  # the register gave the ground's height, or none
        return radius_m, ground_z + max(lowest_m, 1.5), ground_z + highest_m
    return radius_m, max(place[2] - half_m, floor_z), place[2] + half_m


def _without_post(body: Floats, column: Floats, ground_z: float, low_z: float) -> Floats:
    """A post often stays when its plate is taken down. A wall or a hedge below is no post, and hides the answer."""
    post = column[(column[:, 2] > ground_z + 0.4) & (column[:, 2] < min(low_z - 0.2, ground_z + 1.6)), :2]
    if not len(post) or np.ptp(post, axis=0).max() > WIDEST_POST_M:
        return body
    return body[KDTree(post).query(body[:, :2])[0] > 0.08]
