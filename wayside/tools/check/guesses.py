"""A guess at how a survey's files should have been read, relative to how they were."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wayside.core.arrays import Floats, Ints
from wayside.core.rotations import from_angles
from wayside.survey.conventions import described, interpreted, mounted, to_angles, wrapped_deg
from wayside.survey.coordinates import METRES_IN, Placement, height_unit_m, plan_unit_m
from wayside.survey.manifest import Changes, Convention
from wayside.survey.survey import Survey

_UNIT_NAMES = {"m": "metres", "ft": "feet", "us-ft": "US survey feet"}


@dataclass(frozen=True)
class Guess:
    convention: Convention = field(default_factory=Convention)
    poses: Placement = field(default_factory=Placement)
    clouds: Placement = field(default_factory=Placement)

    def poses_of(self, survey: Survey, frames: Ints) -> tuple[Floats, Floats]:
        positions = moved(survey.positions[frames], survey, self.poses, survey.manifest.poses)
        return interpreted(positions, survey.world_from_camera[frames], self.convention)

    def faults(self) -> list[str]:
        """What was wrong, if the guess is right."""
        words = described(self.convention)
        for subject, owner, placement in (
            ("the poses are", "poses'", self.poses),
            ("the cloud is", "cloud's", self.clouds),
        ):
            if placement.swap_xy:
                words.append(f"the {owner} x and y are swapped")
            if placement.unit:
                words.append(f"{subject} in {_UNIT_NAMES[placement.unit]}")
            elif placement.z_unit:
                words.append(f"the {owner} heights are in {_UNIT_NAMES[placement.z_unit]}")
        return words

    def changes(self, survey: Survey) -> Changes:
        """The keys of survey.toml that apply the guess on top of those already there."""
        poses, clouds = survey.manifest.poses, survey.manifest.clouds
        tables = {
            "poses": _placement_keys(self.poses, poses) | _convention_keys(self.convention, poses),
            "clouds": _placement_keys(self.clouds, clouds),
        }
        return {table: keys for table, keys in tables.items() if keys}


def moved(xyz: Floats, survey: Survey, guess: Placement, current: Placement, *, back: bool = False) -> Floats:
    """Where local positions, read by `current`, lie if `guess` is right; with `back`, the other way."""
    if not (guess.swap_xy or guess.unit or guess.z_unit):
        return xyz
    axes, scale = [1, 0, 2] if guess.swap_xy else [0, 1, 2], scale_of(survey, guess, current)
    return (xyz + survey.origin)[:, axes] * (1 / scale if back else scale) - survey.origin


def scale_of(survey: Survey, guess: Placement, current: Placement) -> Floats:
    system, z_unit, current_z_unit = (
        current.crs or survey.crs.own,
        guess.z_unit or guess.unit,
        current.z_unit or current.unit,
    )
    plan_m = METRES_IN[current.unit] if current.unit else plan_unit_m(system)
    height_m = METRES_IN[current_z_unit] if current_z_unit else height_unit_m(system)
    plan = METRES_IN[guess.unit] / plan_m if guess.unit else 1
    return np.array([plan, plan, METRES_IN[z_unit] / height_m if z_unit else 1])


def _placement_keys(guess: Placement, current: Placement) -> dict[str, Any]:
    keys = guess.model_dump(exclude_defaults=True)
    if guess.swap_xy:
        keys["swap_xy"] = not current.swap_xy
    if guess.unit and current.z_unit:
        keys["z_unit"] = guess.unit
    return keys


def _convention_keys(guess: Convention, current: Convention) -> dict[str, Any]:
    keys: dict[str, Any] = {name: not getattr(current, name) for name, value in guess if value is True}
    offset_deg = current.heading_offset_deg * (-1 if guess.reverse_heading else 1) + guess.heading_offset_deg
    if offset_deg != current.heading_offset_deg:
        keys["heading_offset_deg"] = round(float(-wrapped_deg(-np.array(offset_deg))), 2) + 0.0
    if any(guess.boresight_deg):
        both = mounted(np.zeros((1, 3)), from_angles(*np.array(current.boresight_deg)[:, None]), guess)[1]
        keys["boresight_deg"] = (to_angles(both)[0].round(2) + 0.0).tolist()
    return keys
