"""The scene graph: an inventory's assets as columns, with the spatial links between them computed on demand."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from wayside.core.arrays import Floats, Ints, Mask
from wayside.core.records import Change, Status
from wayside.inventory.flat import standing
from wayside.inventory.query import RelationKind, Unanswerable
from wayside.inventory.store import Inventory
from wayside.knowledge_base.schema import Schema
from wayside.survey.coordinates import CoordinateSystem

SAME_POLE_M = 0.75
ROUTE_STEP_M = 1.0
MOST_PAIRS = 100_000_000
BOOKKEEPING = ["source", "seen_in", "corrected", "boxes", "crop", "defects", "suspected"]
UNKNOWN = {"", "unknown", "n/a", "nan", "null"}


@dataclass(frozen=True)
class Labels:
    """A text column. Spellings that differ only in case are one label."""

    names: list[str]
    codes: Ints  # into `names`; -1 where unknown


class Scene:
    """Built from `Inventory.table`. Its columns, with three more from the route, are the fields of queries."""

    def __init__(self, table: pd.DataFrame, schema: Schema, crs: CoordinateSystem, route_xy: Floats) -> None:
        self.schema = schema
        self.crs = crs
        self.table, self.bookkeeping = table.drop(columns=BOOKKEEPING), table[BOOKKEEPING]
        self.ids = self.table["id"].to_numpy(object)
        self.xyz = self.table[["x", "y", "z"]].to_numpy(float)
        self.xy = self.xyz[:, :2]
        self.route_xy = route_xy
        self._labels: dict[str, Labels] = {}
        self._numbers: dict[str, Floats] = {}
        if len(route_xy) > 1 and np.ptp(route_xy, axis=0).any():
            for name, column in _route_columns(self.xy, route_xy).items():
                if name not in self.table:
                    self.table[name] = column
        self.fields = [name for name in self.table.columns if name != "id"]

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {asset_id: row for row, asset_id in enumerate(self.ids)}

    @cached_property
    def present(self) -> Mask:
        """The assets that stand in the street, as far as is known."""
        return standing(self.table).to_numpy(bool)

    @property
    def categories(self) -> list[str]:
        return self.labels("category").names

    def rows(self, ids: list[str]) -> Ints:
        if absent := [asset_id for asset_id in ids if asset_id not in self.row_of]:
            raise Unanswerable(f"The inventory has no asset {absent[0]}.")
        return np.array([self.row_of[asset_id] for asset_id in dict.fromkeys(ids)], int)

    def categories_of(self, ids: list[str]) -> list[str]:
        return [self.categories[code] for code in np.unique(self.labels("category").codes[self.rows(ids)])]

    def possible_values(self, category: str) -> dict[str, list[str]]:
        """What each field of a category may hold, whether or not any asset does."""
        attributes = self.schema.categories[category].attributes if category in self.schema.categories else {}
        lifecycle = {"status": [status.value for status in Status], "change": [change.value for change in Change]}
        return {name: attribute.values for name, attribute in attributes.items()} | lifecycle

    def in_categories(self, categories: list[str]) -> Mask:
        labels = self.labels("category")
        if strange := set(categories) - {*labels.names, *self.schema.categories}:
            raise Unanswerable(f"The inventory has no category {min(strange)}. It has {', '.join(labels.names)}.")
        return np.isin(labels.codes, [code for code, name in enumerate(labels.names) if name in categories])

    def labels(self, field: str) -> Labels:
        if field not in self._labels:
            if field not in self.table:
                raise Unanswerable(f"The inventory does not record {field}.")
            codes, written = pd.factorize(self.table[field])
            texts = [f"{name:.15g}" if isinstance(name, float) else str(name).strip() for name in written]
            spellings = {text.casefold(): text for text in reversed(texts) if text.casefold() not in UNKNOWN}
            code_of = {key: code for code, key in enumerate(sorted(spellings))}
            merged = np.array([*(code_of.get(text.casefold(), -1) for text in texts), -1])
            self._labels[field] = Labels([spellings[key] for key in code_of], merged[codes])
        return self._labels[field]

    def numbers(self, field: str) -> Floats:
        """NaN where unknown or not a number. A date counts as its year."""
        if field not in self._numbers:
            if field in self.table and pd.api.types.is_float_dtype(self.table[field]):
                self._numbers[field] = self.table[field].to_numpy(float)
            else:
                labels = self.labels(field)
                years = pd.Series(labels.names, dtype=str).str.replace(r"^(\d{4})-\d\d-\d\d.*", r"\1", regex=True)
                values = np.append(pd.to_numeric(years, errors="coerce").to_numpy(float), np.nan)
                self._numbers[field] = np.where(np.isfinite(values), values, np.nan)[labels.codes]
        return self._numbers[field]

    def is_numeric(self, field: str) -> bool:
        return 2 * np.isfinite(self.numbers(field)).sum() > self.known(field).sum()

    def known(self, field: str) -> Mask:
        if field in self.table and pd.api.types.is_float_dtype(self.table[field]):
            return np.isfinite(self.numbers(field))
        return self.labels(field).codes >= 0

    def nearest(self, rows: Ints, targets: Ints, rank: int = 1) -> tuple[Floats, Ints]:
        """For each row, the distance to its `rank`-th nearest target other than itself (or inf), and that target."""
        distances_m, found = self._tree(targets).query(self.xy[rows], k=[rank, rank + 1])
        found = np.append(targets, -1)[found]
        # An asset is its own nearest target; where others stand on the very same spot, it may come in either place.
        own = np.isin(rows, targets)
        second = own & (found[:, 1] != rows)
        return np.where(own, distances_m[:, 1], distances_m[:, 0]), np.where(second, found[:, 1], found[:, 0])

    def locate(self, own_xy: tuple[float, float]) -> Floats:
        """The metric coordinates of a place given in the inventory's own system."""
        xy = self.crs.to_metric(np.array([[*own_xy, 0.0]]))[0, :2]
        if not np.isfinite(xy).all():
            raise Unanswerable(f"That point is not in the inventory's system, {self.crs.own}. Give x, then y.")
        return xy

    def from_point(self, rows: Ints, own_xy: tuple[float, float]) -> Floats:
        return np.linalg.norm(self.xy[rows] - self.locate(own_xy), axis=1)

    def neighbours(self, rows: Ints, targets: Ints, radius_m: float) -> Ints:
        """How many targets other than itself each row has within `radius_m`."""
        tree = self._tree(targets)
        sample = rows[:: len(rows) // 50 + 1]
        if tree.query_ball_point(self.xy[sample], radius_m, return_length=True).sum() * len(rows) > MOST_PAIRS * 50:
            raise Unanswerable("That compares too many pairs of assets. Give a smaller radius or fewer assets.")
        return tree.query_ball_point(self.xy[rows], radius_m, return_length=True) - np.isin(rows, targets)

    def related(self, rows: Ints, kind: RelationKind, targets: Ints, radius_m: float, at_least: int = 1) -> Mask:
        """Whether each row is so related to a target other than itself."""
        if not len(rows) or not len(targets):
            return np.zeros(len(rows), bool)
        if kind == "within":
            return self.nearest(rows, targets, at_least)[0] <= radius_m + 1e-9
        if kind in ("same_pole", "above", "below"):
            return self._stacked(rows, kind, targets)
        if kind in ("north", "south", "east", "west"):
            axis = self.xy[:, int(kind in ("north", "south"))] * (1 if kind in ("north", "east") else -1)
            return axis[rows] > axis[targets].min()
        if ("side" if kind.endswith("side") else "along_m") not in self.table:
            raise Unanswerable("The inventory holds no drive, so it knows neither sides of the road nor an order.")
        if kind in ("before", "after"):
            along_m = self.numbers("along_m") * (1 if kind == "after" else -1)
            return along_m[rows] > along_m[targets].min()
        side = self.labels("side").codes
        alike = np.isin(side[rows], side[targets])
        return (alike == (kind == "same_side")) & (side[rows] >= 0) & ~np.isin(rows, targets)

    def _stacked(self, rows: Ints, kind: RelationKind, targets: Ints) -> Mask:
        close = self._tree(rows).sparse_distance_matrix(self._tree(targets), SAME_POLE_M, output_type="ndarray")
        own, other = rows[close["i"]], targets[close["j"]]
        if kind == "same_pole":
            grounded = [name for name, kept in self.schema.categories.items() if kept.form in ("upright", "flat")]
            on_a_pole = ~self.in_categories(grounded)
            linked = (own != other) & on_a_pole[own] & on_a_pole[other]
        else:
            linked = (self.xyz[own, 2] - self.xyz[other, 2]) * (1 if kind == "above" else -1) > 0
        return np.isin(rows, own[linked])

    def _tree(self, rows: Ints) -> KDTree:
        return KDTree(self.xy[rows], balanced_tree=False)


def load_scene(inventory: Inventory) -> Scene:
    with inventory.snapshot() as held:
        return Scene(held.table(), held.schema, held.crs, held.route()[:, :2])


def _route_columns(xy: Floats, route_xy: Floats) -> dict[str, Floats]:
    """Each asset's distance along the drive and from it, and its side as the driver saw it."""
    driven_m = np.append(0, np.linalg.norm(np.diff(route_xy, axis=0), axis=1).cumsum())
    steps_m = np.linspace(0, driven_m[-1], int(min(driven_m[-1] / ROUTE_STEP_M, 1e6)) + 2)
    steps = np.column_stack([np.interp(steps_m, driven_m, axis) for axis in route_xy.T])
    ahead = np.gradient(steps, axis=0)
    ahead /= np.maximum(np.linalg.norm(ahead, axis=1, keepdims=True), 1e-9)
    offset_m, step = KDTree(steps).query(xy)
    away = xy - steps[step]
    leftward = ahead[step, 0] * away[:, 1] - ahead[step, 1] * away[:, 0]
    return {
        "along_m": steps_m[step] + (away * ahead[step]).sum(axis=1),
        "offset_m": offset_m,
        "side": np.where(leftward > 0, "left", "right"),
    }
