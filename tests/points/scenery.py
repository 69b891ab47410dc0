"""Small clouds put together from simple solids, with a drive of panoramas along the x axis."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from wayside.core.cameras import Equirectangular
from wayside.core.records import Asset, Observation
from wayside.core.rotations import from_angles
from wayside.survey.coordinates import CoordinateSystem
from wayside.survey.survey import Survey
from wayside.survey.tiles import Points

WIDTH_PX = 4096


def drive(heading_deg=90.0):
    x = np.array([-12.0, -6, 0, 6, 12])
    return Survey(
        name="test",
        folder=Path(),
        date=None,
        crs=CoordinateSystem(),
        origin=np.array([500_000.0, 4_000_000, 50]),
        cameras=(Equirectangular(width=WIDTH_PX, height=WIDTH_PX // 2),),
        images=[f"{number}.jpg" for number in range(5)],
        camera_index=np.zeros(5, int),
        station=np.arange(5),
        positions=np.column_stack([x, 0 * x, 0 * x + 2.2]),
        world_from_camera=from_angles(0 * x + heading_deg, 0 * x, 0 * x),
    )


def draws(count, columns):
    return np.random.default_rng(count).random((count, columns)).T


def road():
    x, y = np.mgrid[-8:8:0.1, -2:10:0.1].reshape(2, -1)
    return np.column_stack([x, y, 0 * x])


def tube(x, y, radius_m, height_m, arc_deg=360, top_radius_m=None):
    """An arc under 360 is the side that faces the road."""
    turn, rise = draws(int(350 * height_m), 2)
    angle = np.radians((turn - 0.5) * arc_deg)
    radius = radius_m + rise * ((top_radius_m or radius_m) - radius_m)
    return np.column_stack([x + radius * np.sin(angle), y - radius * np.cos(angle), rise * height_m])


def block(centre, size_m, count=600):
    return np.add(centre, (draws(count, 3).T - 0.5) * size_m)


def plate(x, y, z, width_m=0.6, height_m=0.6):
    """It faces along the road."""
    return block((x, y, z), (0, width_m, height_m), int(1500 * width_m * height_m))


def lamp(x, y, height_m=8.0):
    arm = block((x, y - 0.9, height_m - 0.05), (0.06, 1.8, 0.06), 150)
    return np.vstack([tube(x, y, 0.09, height_m), arm, block((x, y - 1.9, height_m - 0.1), (0.3, 0.6, 0.12), 150)])


def tree(x, y):
    return np.vstack([tube(x, y, 0.15, 4), block((x, y, 5.2), (4, 4, 3.4), 9000)])


def leaning(xyz, foot_xy, lean_deg, towards_deg):
    towards, foot = np.radians(towards_deg), np.array([*foot_xy, 0])
    turn = Rotation.from_rotvec(lean_deg * np.array([-np.cos(towards), np.sin(towards), 0]), degrees=True)
    return turn.apply(xyz - foot) + foot


def cloud_of(*things, noise_m=0.004):
    """The things on a road, and each point's thing by its place among them; -1 for the road."""
    parts = [road(), *things]
    xyz = np.vstack(parts)
    xyz = xyz + np.random.default_rng(0).normal(0, noise_m, xyz.shape)
    owner = np.repeat(np.arange(len(parts)) - 1, [len(part) for part in parts])
    return Points(xyz, np.zeros(len(xyz)), np.arange(len(xyz))), owner


def box_of(survey, frame, xyz):
    pixels = survey.project(frame, xyz)
    if np.ptp(pixels[:, 0]) > WIDTH_PX / 2:
        pixels[:, 0] += WIDTH_PX * (pixels[:, 0] < WIDTH_PX / 2)
    return (*pixels.min(axis=0), *pixels.max(axis=0))


def boxed(survey, category, xyz, frames=(0, 1, 3, 4)):
    return Asset(
        id=category,
        category=category,
        position=(xyz.min(axis=0) + xyz.max(axis=0)) / 2 + survey.origin,
        observations=[Observation(image=survey.images[frame], xyxy=box_of(survey, frame, xyz)) for frame in frames],
    )


def iou(rows, wanted):
    shared = wanted[rows].sum()
    return shared / (len(rows) + wanted.sum() - shared)
