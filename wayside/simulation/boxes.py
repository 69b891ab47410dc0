"""The boxes that assets make in each frame, from their outlines alone, and the faults of a detector."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from wayside.core.arrays import Floats, Ints, Mask
from wayside.core.cameras import Equirectangular
from wayside.simulation.scenario import Scenario
from wayside.simulation.things import Placement, Thing
from wayside.survey.survey import Survey

RANGE_M = 40.0
HIDDEN_WITHIN_M = 20.0
_PAIRS_AT_ONCE = 20_000
_RING = np.exp(2j * np.pi * np.arange(8) / 8)


@dataclass(frozen=True)
class Sightings:
    frame: Ints
    id: Ints  # 0 for the plate on the travelling lorry
    category: np.ndarray  # of objects, which takes far less room than fixed-width text
    is_asset: Mask
    xyxy: Floats
    clarity: Floats  # 0 to 1: how much of it shows, and how squarely a plate or a signal faces the camera

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: Ints | Mask) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    @classmethod
    def of(cls, things: Sequence[Thing], frame: Ints, thing: Ints, xyxy: Floats, clarity: Floats) -> Self:
        """Keeps the rows that have a box."""
        ids, is_asset = np.array([(each.id, each.is_asset) for each in things], int).reshape(-1, 2).T
        category = np.array([each.mimics or each.kind for each in things], object)
        return cls(frame, ids[thing], category[thing], is_asset[thing] > 0, xyxy, clarity)[~np.isnan(xyxy[:, 0])]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))


def pairs_within(survey: Survey, centres: Floats, range_m: float) -> tuple[Ints, Ints]:
    """Each frame with each centre in its range, in the order of the drive."""
    pairs = KDTree(survey.positions).sparse_distance_matrix(KDTree(centres), range_m, output_type="ndarray")
    order = np.lexsort((pairs["j"], pairs["i"]))
    return pairs["i"][order], pairs["j"][order]


def enclose(survey: Survey, frames: Ints, points: Floats) -> Floats:
    """The box (n, 4) round each set of points (n, k, 3); NaN where it is too small to find, or mostly out of frame."""
    pixels = survey.project(np.repeat(frames, points.shape[1]), points.reshape(-1, 3)).reshape(*points.shape[:2], 2)
    size, wraps = _frame_sizes(survey, frames)
    columns = pixels[..., 0]
    columns -= wraps[:, None] * np.round((columns - columns[:, :1]) / size[:, :1]) * size[:, :1]
    whole = np.hstack([pixels.min(axis=1), pixels.max(axis=1)])
    xyxy = _fit_to_frames(survey, frames, whole)
    sides, whole_sides = xyxy[:, 2:] - xyxy[:, :2], whole[:, 2:] - whole[:, :2]
    found = (sides.min(axis=1) >= 4) & (sides.max(axis=1) >= 12) & (sides.prod(axis=1) > whole_sides.prod(axis=1) / 2)
    underfoot = wraps & (sides[:, 0] > size[:, 0] / 6)
    return np.where((found & ~underfoot)[:, None], xyxy, np.nan)


def _frame_sizes(survey: Survey, frames: Ints) -> tuple[Floats, Mask]:
    cameras = np.array([(each.width, each.height, isinstance(each, Equirectangular)) for each in survey.cameras])
    chosen = cameras[survey.camera_index[frames]]
    return chosen[:, :2], chosen[:, 2] > 0


def _fit_to_frames(survey: Survey, frames: Ints, xyxy: Floats) -> Floats:
    """Clips boxes to the image, except that on a panorama x1 wraps and x2 may pass the seam."""
    size, wraps = _frame_sizes(survey, frames)
    fitted = xyxy.clip(0, np.tile(size, 2))
    fitted[wraps, ::2] = (xyxy[:, ::2] - np.floor(xyxy[:, :1] / size[:, :1]) * size[:, :1])[wraps]
    return fitted


def _outlines(things: Sequence[Thing], placed: Placement) -> Floats:
    """Sixteen points (n, 16, 3) for each thing: an ellipse at its bottom and one at its top."""
    kinds = np.array([thing.kind for thing in things], str)
    ring = np.column_stack([_RING.real, _RING.imag, np.zeros(8)])
    bottom, top = (
        placed.middle_m[:, None] + placed.size_m[:, None] / 2 * (ring + np.array([0, 0, z])) for z in (-1, 1)
    )
    bottom[kinds == "street_light"] = 0.1 * ring
    top[kinds == "traffic_cone"] *= (0.15, 0.15, 1)
    own = np.concatenate([bottom, top], axis=1)
    return placed.foot[:, None] + own @ placed.world_from_thing.transpose(0, 2, 1)


def behind_vehicles(eyes: Floats, targets: Floats, vehicles: Placement) -> Mask:
    """Whether one of the vehicles nearest to each target stands between it and its eye."""
    blocked = np.zeros(len(eyes), bool)
    if not len(vehicles.centre) or not len(eyes):
        return blocked
    ranks = range(1, min(3, len(vehicles.centre)) + 1)
    for nearest in KDTree(vehicles.centre).query(targets, list(ranks))[1].T:
        rotation, half_m = vehicles.world_from_thing[nearest], vehicles.size_m[nearest] / 2
        start = np.einsum("nji,nj->ni", rotation, eyes - vehicles.centre[nearest])
        step = np.einsum("nji,nj->ni", rotation, targets - eyes) + 1e-12
        first, second = (-half_m - start) / step, (half_m - start) / step
        blocked |= np.minimum(first, second).max(axis=1).clip(0) < np.maximum(first, second).min(axis=1).clip(max=1)
    return blocked


def hidden(survey: Survey, centres: Floats, vehicles: Placement) -> Mask:
    """Whether vehicles block each place from every frame nearby."""
    frame, place = pairs_within(survey, centres, HIDDEN_WITHIN_M)
    blocked = behind_vehicles(survey.positions[frame], centres[place], vehicles)
    return np.isin(np.arange(len(centres)), np.setdiff1d(place, place[~blocked]))


def outline_sightings(
    survey: Survey, things: Sequence[Thing], placed: Placement, pairs: tuple[Ints, Ints], vehicles: Placement
) -> Sightings:
    """Boxes for pairs of frame and thing, with no 3D scene: only vehicles hide anything."""
    frame, thing = pairs
    clear = ~behind_vehicles(survey.positions[frame], placed.centre[thing], vehicles)
    frame, thing, outlines = frame[clear], thing[clear], _outlines(things, placed)
    xyxy = np.empty((len(frame), 4))
    for start in range(0, len(frame), _PAIRS_AT_ONCE):
        rows = slice(start, start + _PAIRS_AT_ONCE)
        xyxy[rows] = enclose(survey, frame[rows], outlines[thing[rows]])
    return Sightings.of(things, frame, thing, xyxy, np.ones(len(frame)))


def blur_edges(survey: Survey, seen: Sightings, scenario: Scenario) -> Sightings:
    """Moves each edge by a share of the box's size."""
    sides = np.tile(seen.xyxy[:, 2:] - seen.xyxy[:, :2], 2)
    noise = scenario.generator("edges").normal(0, scenario.box_noise_share, sides.shape).clip(-0.2, 0.2)
    return Sightings(**vars(seen) | {"xyxy": _fit_to_frames(survey, seen.frame, seen.xyxy + noise * sides)})


def as_table(survey: Survey, seen: Sightings) -> pd.DataFrame:
    table = pd.DataFrame({"image": pd.Categorical.from_codes(seen.frame, survey.images)})
    table["category"] = pd.Categorical(seen.category)
    table[["x1", "y1", "x2", "y2"]] = seen.xyxy.round(1)
    return table


def detect(survey: Survey, seen: Sightings, scenario: Scenario) -> pd.DataFrame:
    """What a detector with the scenario's faults reports, in an order that gives nothing away."""
    random = scenario.generator("detector")
    found = seen[random.random(len(seen)) >= scenario.missed_share]
    # A false box is a true one from elsewhere in the drive, shifted sideways: its size and elevation are plausible.
    false = found[
        random.integers(len(found) or 1, size=round(len(found) * scenario.false_share / (1 - scenario.false_share)))
    ]
    for camera in range(len(survey.cameras)):
        rows = survey.camera_index[false.frame] == camera
        if rows.any():
            false.frame[rows] = random.choice(np.flatnonzero(survey.camera_index == camera), rows.sum())
    size, wraps = _frame_sizes(survey, false.frame)
    shift = random.normal(0, 0.02, len(false)) * size[:, 0]
    false.xyxy[:, ::2] += np.where(wraps, shift, shift.clip(-false.xyxy[:, 0], size[:, 0] - false.xyxy[:, 2]))[:, None]
    false.xyxy[:] = _fit_to_frames(survey, false.frame, false.xyxy)

    reported = Sightings.join([found, false])
    table = as_table(survey, reported)
    belief = np.concatenate([random.beta(4, 2, len(found)), random.beta(2, 3, len(false))])
    table["score"] = (0.3 + 0.7 * belief).round(2)
    return table.iloc[np.lexsort((random.random(len(table)), reported.frame))]
