"""Everything that stands in a street, and where that puts it in the world."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from wayside.core.arrays import Floats
from wayside.simulation.road import Road

VEHICLES = ("car", "lorry")
LYING_ON_THE_ROAD = (*VEHICLES, "manhole", "lorry_plate")


@dataclass(slots=True)
class Thing:
    """Its own frame starts at its foot on the ground: y is the way it faces, and z runs up its axis."""

    kind: str  # a category, or the name of a piece of scenery
    size_m: tuple[float, float, float]  # along its own x, y and z
    attributes: dict[str, str] = field(default_factory=dict)
    style: str = ""
    lift_m: float = 0  # from the foot to its lowest point
    offset_m: tuple[float, float] = (0, 0)  # from the foot to its middle, in its own x and y
    turn_deg: float = 0  # clockwise from the road's heading
    along_m: float = 0
    left_m: float = 0
    lean_deg: float = 0
    lean_towards_deg: float = 0
    seed: int = 0  # for the details that truth does not record
    id: int = 0  # assets and decoys only
    mimics: str = ""  # the category that a decoy could be taken for

    @property
    def is_asset(self) -> bool:
        return self.id > 0 and not self.mimics

    @property
    def is_low(self) -> bool:
        """An asset that a parked vehicle can hide."""
        return self.is_asset and self.kind != "manhole" and self.lift_m + self.size_m[2] < 1.6


Site = list[Thing]  # things that share a foot, and so move and lean together: a post and its plates


@dataclass(frozen=True)
class Placement:
    foot: Floats
    world_from_thing: Floats
    middle_m: Floats  # of its bounding box, in its own frame
    size_m: Floats
    centre: Floats  # its position by the survey format's rule

    @property
    def facing_deg(self) -> Floats:
        return np.degrees(np.arctan2(self.world_from_thing[:, 0, 1], self.world_from_thing[:, 1, 1])) % 360


def place(things: Sequence[Thing], road: Road) -> Placement:
    rows = [
        (t.along_m, t.left_m, t.turn_deg, t.lean_deg, t.lean_towards_deg, *t.size_m, *t.offset_m, t.lift_m)
        for t in things
    ]
    values = np.array(rows, float).reshape(-1, 11)
    along_m, left_m, turn_deg, lean_deg, towards_deg = values[:, :5].T
    size_m, middle_m = values[:, 5:8], values[:, 8:] + values[:, 5:8] * (0, 0, 0.5)
    kinds = np.array([thing.kind for thing in things], str)

    # Tips are about the road's own axes: x to its right, y ahead.
    towards = np.radians(towards_deg)
    tip_deg = lean_deg * np.array([-np.cos(towards), np.sin(towards)])
    tip_deg = np.where(np.isin(kinds, LYING_ON_THE_ROAD), road.slope_deg(along_m, left_m), tip_deg)
    zero = np.zeros(len(things))
    heading, tip, turn = (
        Rotation.from_rotvec(np.column_stack(vector), degrees=True).as_matrix()
        for vector in ([zero, zero, -road.heading_deg(along_m)], [*tip_deg, zero], [zero, zero, -turn_deg])
    )
    world_from_thing = heading @ tip @ turn

    foot = road.ground(along_m, left_m)
    centre_m = np.where((kinds == "street_light")[:, None], middle_m * (0, 0, 1), middle_m)
    return Placement(
        foot, world_from_thing, middle_m, size_m, foot + np.einsum("nij,nj->ni", world_from_thing, centre_m)
    )
