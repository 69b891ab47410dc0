"""Each asset's own points, from the cloud's shapes and the asset's boxes in all its views."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from wayside.core.arrays import Floats, Ints, Mask
from wayside.core.groups import best_rows
from wayside.core.records import Asset, Observation
from wayside.knowledge_base.schema import Category, Schema
from wayside.survey.survey import Survey
from wayside.survey.tiles import Points
from wayside.tools.ground import Ground
from wayside.tools.project import place_in_box, size_at
from wayside.tools.propose.proposals import propose_among
from wayside.tools.propose.records import Proposal
from wayside.tools.propose.standing import FLOOR_M, Standing
from wayside.tools.shapes import spread
from wayside.tools.visibility import Occluders
from wayside.tools.voxels import components, groups, rows_near, voxelise

# Given a frame, a box and points (n, 3): which points fall on the thing in the box; None if it cannot tell.
Outliner = Callable[[int, Floats, Floats], Mask | None]

CONTEXT_M = 6.0  # of cloud around an asset, to hold its pole and arms
MOST_VIEWS = 8
OUTLINED_VIEWS = 2
LEAST_VOTE = 0.7
POSE_SLACK_M = 0.03
SAME_PLACE_M = 1.0


@dataclass(frozen=True)
class _View:
    frame: int
    xyxy: Floats
    size_m: Floats
    weight: float


def segment(
    survey: Survey,
    points: Points,
    ground: Ground,
    assets: Sequence[Asset],
    schema: Schema,
    outliner: Outliner | None = None,
) -> list[Ints]:
    """For each asset, its rows in `points`, which may be none. No row is given to two assets."""
    if not assets or not len(points):
        return [np.empty(0, int) for _ in assets]
    centres = np.array([asset.position for asset in assets]) - survey.origin
    scene = _Scene(survey, points, ground, centres, schema, outliner)
    categories = [schema.categories.get(asset.category, Category()) for asset in assets]
    claims = [scene.claim(*each) for each in zip(assets, centres, categories, strict=True)]
    rows, worth = (np.concatenate(column) for column in zip(*claims, strict=True))
    claimant = np.repeat(np.arange(len(assets)), [len(claimed) for claimed, _ in claims])
    won = best_rows(np.unique(rows, return_inverse=True)[1], worth)
    return [rows[won][claimant[won] == number] for number in range(len(assets))]


class _Scene:
    def __init__(
        self, survey: Survey, points: Points, ground: Ground, centres: Floats, schema: Schema, outliner: Outliner | None
    ) -> None:
        self.survey, self.xyz, self.ground, self.outliner = survey, points.xyz, ground, outliner
        self.over_m = ground.over(points.xyz)
        cells, cell = voxelise(points.xyz[:, :2], 1.0)
        self._cell_tree, self._cell_rows = KDTree(cells), groups(cell)
        near = KDTree(centres[:, :2]).query(cells)[0] < CONTEXT_M
        self.shapes = propose_among(Standing(points, ground, near[cell]), schema)
        self.occluders = Occluders(points[np.flatnonzero(self.over_m > FLOOR_M)])

    def claim(self, asset: Asset, centre: Floats, category: Category) -> tuple[Ints, Floats]:
        """Rows, and how strong the claim to each is."""
        views = self._views(asset.observations, centre)
        shape = self._shape_at(centre, category)
        if category.form == "flat":
            rows = self._disc(centre, views, category)
        elif shape and (category.form == "pole" or self._agrees(shape, views)):
            rows = self._with_fittings(shape) if category.form == "pole" else shape.rows
        else:
            rows = self._carve(centre, views, category)
        if self.outliner and category.form != "pole":  # a pole is too thin for a mask and the cloud to agree on
            rows = self._outlined(rows, views, self.outliner)
        if category.form != "flat" and len(rows):
            rows = np.union1d(rows, self._foot(rows))
        distance_m = np.linalg.norm(self.xyz[rows] - centre, axis=1)
        if category.form == "pole":  # it has what nothing mounted on it wants
            return rows, -1 - distance_m
        return rows, self._vote(rows, views) + 0.1 / (1 + distance_m)

    def _near(self, centre: Floats, radius_m: float) -> Ints:
        cells = rows_near(self._cell_tree, centre[:2], radius_m + 1.5)
        rows = np.sort(np.concatenate([np.empty(0, int), *(self._cell_rows[cell] for cell in cells)]))
        return rows[np.hypot(*(self.xyz[rows, :2] - centre[:2]).T) <= radius_m]

    def _views(self, observations: list[Observation], centre: Floats) -> list[_View]:
        """The nearest boxes. That of a partly hidden asset holds only a part of it, so it counts for little."""
        known = [seen for seen in observations if seen.image in self.survey.frame_of]
        known = [seen for seen in known if seen.detected] or known
        frames = np.array([self.survey.frame_of[seen.image] for seen in known], int)
        range_m = np.linalg.norm(self.survey.positions[frames] - centre, axis=1)
        views = []
        for place in np.argsort(range_m.round(3), kind="stable")[:MOST_VIEWS]:
            frame, xyxy = int(frames[place]), np.array(known[place].xyxy)
            size_m = size_at(self.survey, frame, xyxy, range_m[place])
            radius_m = float(np.clip(size_m.max() / 2, 0.15, 1))
            (clear,) = self.occluders.clear_share(self.survey.positions[[frame]], centre, radius_m)
            views.append(_View(frame, xyxy, size_m, (0.1 + clear**2) / max(range_m[place], 10)))
        return views

    def _vote(self, rows: Ints, views: list[_View]) -> Floats:
        """The weighted share of the views that put each point in the box. Off the image, a view abstains."""
        inside, voting = np.zeros(len(rows)), np.zeros(len(rows))
        for view in views:
            camera, xyz = self.survey.camera(view.frame), self.xyz[rows]
            place = np.abs(place_in_box(self.survey, view.frame, view.xyxy, xyz))
            shown = np.abs(place_in_box(self.survey, view.frame, (0, 0, camera.width, camera.height), xyz)).max(axis=1)
            voting += view.weight * (shown <= 1)
            inside += view.weight * (shown <= 1) * (place <= 1 + 2 * POSE_SLACK_M / view.size_m.clip(0.01)).all(axis=1)
        return inside / voting.clip(1e-9)

    def _shape_at(self, centre: Floats, category: Category) -> Proposal | None:
        def miss_m(shape: Proposal) -> float:
            if shape.form == "pole" and shape.pole:  # the shaft is sure, but its height may not be
                return float(shape.pole.distance_m(centre) + 2 * (shape.pole.top[2] < centre[2]))
            return float(np.linalg.norm(shape.centre - centre))

        shape = min((shape for shape in self.shapes if category.form in (shape.form, "any")), key=miss_m, default=None)
        return shape if shape and miss_m(shape) < SAME_PLACE_M * (1.5 if category.form == "pole" else 1) else None

    def _agrees(self, shape: Proposal, views: list[_View]) -> bool:
        """A shape is the asset if it lies in the boxes and is as tall as they are; else it is a part, or two in one."""
        if not views:
            return True
        height_m = np.median([view.size_m[1] for view in views])
        return bool((self._vote(shape.rows, views) > 0.5).mean() > 0.85 and shape.size_m[2] > 0.7 * height_m)

    def _with_fittings(self, pole: Proposal) -> Ints:
        """A pole's own rows, and those of whatever it carries at the level of its lamp."""
        lamp_z = pole.centre[2] + pole.size_m[2] / 2 - 1.5
        return np.unique(
            np.concatenate([pole.rows, *(s.rows for s in self.shapes if s.pole is pole.pole and s.centre[2] > lamp_z)])
        )

    def _disc(self, centre: Floats, views: list[_View], category: Category) -> Ints:
        """A cover is level with the road, so only its boxes tell where it ends."""
        width_m = np.median([view.size_m[0] for view in views]) if views else np.mean(category.width_m)
        rows = self._near(centre, float(np.clip(width_m, *category.width_m)) / 2)
        return rows[self.over_m[rows] < 0.1]

    def _carve(self, centre: Floats, views: list[_View], category: Category) -> Ints:
        """The points near the centre that the views agree on, less the pole that carries them and any strays."""
        if not views:
            return np.empty(0, int)
        reach_m = 0.6 * min(max(view.size_m[0] for view in views), 2 * category.width_m[1]) + 0.3
        rows = self._near(centre, reach_m * (2 if category.form == "pole" else 1))
        rows = rows[self.over_m[rows] > FLOOR_M]
        rows = rows[self._vote(rows, views) >= LEAST_VOTE]
        if not len(rows):
            return rows
        if category.form == "mounted" and self.over_m[rows].min() > 0.5:
            carriers = [shape.rows for shape in self.shapes if shape.form == "pole" and _close(shape, centre)]
            own = ~np.isin(rows, np.concatenate([rows[:0], *carriers]))
            # If little is left, the asset itself was taken for a part of the pole.
            rows = rows[own] if own.mean() > 0.4 else rows
        coarse, member = voxelise(self.xyz[rows], 0.1)
        label = components(coarse, 1.5 if category.form == "pole" else 0.45)[member]
        sizes = np.bincount(label)
        return rows[sizes[label] >= 0.25 * sizes.max()]

    def _outlined(self, rows: Ints, views: list[_View], outliner: Outliner) -> Ints:
        for view in sorted(views, key=lambda view: -view.weight)[:OUTLINED_VIEWS]:
            on_thing = outliner(view.frame, view.xyxy, self.xyz[rows]) if len(rows) else None
            rows = rows if on_thing is None else rows[on_thing]
        return rows

    def _foot(self, rows: Ints) -> Ints:
        """The points between a standing thing and the ground, whose own height and roughness are read beside it."""
        lowest = rows[self.over_m[rows] < FLOOR_M + 0.15]
        if not len(lowest):
            return lowest
        plan = self.xyz[lowest, :2]
        near = self._near(plan.mean(axis=0), np.ptp(plan, axis=0).max() + 0.4)
        near = near[self.over_m[near] <= FLOOR_M]
        gap_m = KDTree(plan).query(self.xyz[near, :2])[0]
        beside_m = self.over_m[near[gap_m > 0.12]]
        level_m = np.median(beside_m) if len(beside_m) else 0.0
        rough_m = spread(beside_m - level_m) if len(beside_m) else 0.02
        return near[(gap_m <= 0.12) & (self.over_m[near] > level_m + max(2.5 * rough_m, 0.015))]


def _close(pole: Proposal, centre: Floats) -> bool:
    return bool(np.hypot(*(pole.centre - centre)[:2]) < pole.size_m[0] + 2)
