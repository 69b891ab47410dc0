"""A mobile laser scan: two profile scanners, turned 45 degrees either way so that both sides of a plate show."""

import datetime
from collections.abc import Iterator, Sequence
from pathlib import Path

import laspy
import numpy as np
import pyproj

from wayside.core.arrays import Floats, Ints
from wayside.simulation.drive import CAMERA_HEIGHT_M, lanes
from wayside.simulation.road import Road
from wayside.simulation.scenario import Scenario
from wayside.simulation.scene import RAYS_AT_ONCE, Scene
from wayside.simulation.things import Thing
from wayside.survey.survey import Survey
from wayside.survey.whu_labels import CLASSES

PROFILE_SPACING_M = 0.1
RANGE_NOISE_M = 0.008
MAX_RANGE_M = 30.0
FILE_M = 200.0  # of the drive in each file
_OVERRUN_M = 12.0
_YAWS_DEG = (45, -45)
_SLANT_DEG = 15  # the profile's plane leans, so that it crosses a thin post and does not run beside it
# Degrees from straight down. The road close by and the sky need few rays.
_HALF_PROFILE_DEG = np.r_[0.75:45:1.5, 45:62:0.6, 62:125:0.25, 125:170:0.6]


def write_cloud(
    folder: Path, scene: Scene, things: Sequence[Thing], road: Road, survey: Survey, scenario: Scenario
) -> None:
    """`things` are the first owners of the scene's triangles; the ground comes after them."""
    labels = [(CLASSES.index(thing.kind) + 1, thing.id) if thing.is_asset else (0, 0) for thing in things]
    semantic, instance = np.array([*labels, (0, 0)]).T
    random = scenario.generator("lidar")
    folder.mkdir(parents=True)
    for number, start_m in enumerate(np.arange(-_OVERRUN_M, road.length_m + _OVERRUN_M - 1, FILE_M)):
        along_m = np.arange(start_m, min(start_m + FILE_M, road.length_m + _OVERRUN_M), PROFILE_SPACING_M)
        returns = [
            _measure(scene, *rays, random)
            for lane_m in lanes(scenario)
            for rays in _sweeps(road, along_m, lane_m, random)
        ]
        xyz, intensity, owner = (np.concatenate(values) for values in zip(*returns, strict=True))
        fields = {
            "intensity": (intensity * 255).round().astype(np.uint16),
            "Semantic": semantic[owner],
            "Instance": instance[owner],
        }
        write_laz(folder / f"{number:03d}.laz", xyz + survey.origin, fields, survey.crs.own, survey.date)


def write_laz(path: Path, xyz: Floats, fields: dict[str, Ints], crs: str | None, date: datetime.date | None) -> None:
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.offsets, header.scales, header.creation_date = xyz[0].round(), np.full(3, 0.002), date
    header.add_extra_dims([laspy.ExtraBytesParams("Semantic", "u1"), laspy.ExtraBytesParams("Instance", "u4")])
    if crs:
        header.add_crs(pyproj.CRS(crs))
    cloud = laspy.LasData(header)
    cloud.xyz = xyz
    for name, values in fields.items():
        cloud[name] = values
    cloud.write(path)


def _sweeps(road: Road, along_m: Floats, lane_m: float, random: np.random.Generator) -> Iterator[tuple[Floats, Floats]]:
    """Origins and directions, a few profiles at a time."""
    angles = np.radians(np.r_[-_HALF_PROFILE_DEG[::-1], _HALF_PROFILE_DEG])
    slant, profiles = np.radians(_SLANT_DEG), RAYS_AT_ONCE // len(angles)
    for yaw_deg in _YAWS_DEG:
        for start in range(0, len(along_m), profiles):
            here_m = along_m[start : start + profiles]
            origins = road.ground(here_m, lane_m) + np.array([0, 0, CAMERA_HEIGHT_M - 0.2])
            bearing = np.radians(road.heading_deg(here_m) + yaw_deg)[:, None]
            spun = angles + random.uniform(-0.002, 0.002, (len(here_m), 1))
            across, ahead, up = np.sin(spun), np.cos(spun) * np.sin(slant), -np.cos(spun) * np.cos(slant)
            east, north = (
                across * np.cos(bearing) + ahead * np.sin(bearing),
                ahead * np.cos(bearing) - across * np.sin(bearing),
            )
            yield np.repeat(origins, len(angles), axis=0), np.stack([east, north, up], axis=2).reshape(-1, 3)


def _measure(
    scene: Scene, origins: Floats, directions: Floats, random: np.random.Generator
) -> tuple[Floats, Floats, Ints]:
    hits = scene.cast(origins, directions)
    rows = np.flatnonzero(hits.range_m < MAX_RANGE_M)
    hits, origins, directions = hits[rows], origins[rows], directions[rows]
    surface = scene.surface(hits, directions.astype(np.float32), hits.range_m * np.float32(0.001))
    # A beam that enters a shaft soon meets its wall.
    range_m = (
        hits.range_m + surface.sunken_m * random.uniform(0.3, 1, len(rows)) + random.normal(0, RANGE_NOISE_M, len(rows))
    )
    diffuse = (0.04 + 0.42 * surface.albedo.mean(axis=0) / 255) * (0.55 + 0.45 * surface.incidence)
    intensity = np.maximum(diffuse, surface.retro * (0.85 + 0.15 * surface.incidence)) * random.normal(
        1, 0.05, len(rows)
    )
    return origins + directions * range_m[:, None], intensity.clip(0, 1), scene.owner[hits.triangle]
