"""Where the cameras truly were, and the slightly wrong poses that the survey reports."""

import datetime
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from wayside.core import rotations
from wayside.core.arrays import Floats
from wayside.core.cameras import Camera, Equirectangular, Pinhole
from wayside.simulation.road import LANE_M, Road
from wayside.simulation.scenario import Scenario
from wayside.survey.coordinates import CoordinateSystem
from wayside.survey.survey import Survey

CRS = "EPSG:32631"
ORIGIN = np.array([500_000.0, 6_100_000.0, 50.0])  # in the North Sea, so that nobody takes it for a real street
SPEED_M_S = 10.0
CAMERA_HEIGHT_M = 2.4
DRONE_HEIGHT_M = 22.0
DRONE_SPACING_M = 12.0
FORWARD = Pinhole(width=1920, height=1216, fx=1150, fy=1150, cx=960, cy=608)
DRONE = Pinhole(width=3200, height=2400, fx=3000, fy=3000, cx=1600, cy=1200)


@dataclass(frozen=True)
class Drive:
    survey: Survey  # with the true poses; its origin holds a re-survey's offset
    camera_names: tuple[str, ...]
    along_m: Floats
    left_m: Floats
    angles_deg: Floats  # heading, pitch, roll


def lanes(scenario: Scenario) -> list[float]:
    """Metres left of the centre line, for each pass. A pass on the left drives back."""
    return [-LANE_M / 2 + 0.3 * scenario.later] + [LANE_M / 2] * scenario.second_pass


def drive(road: Road, scenario: Scenario, folder: Path) -> Drive:
    random = scenario.generator("drive")
    width = scenario.image_width_px
    panoramic = scenario.camera == "panorama"
    cameras: dict[str, Camera] = {
        scenario.camera: Equirectangular(width=width, height=width // 2) if panoramic else FORWARD
    }
    lead_m = (5 if panoramic else 20) + 0.45 * scenario.spacing_m * scenario.later
    stations_m = np.arange(-min(lead_m, 60), road.length_m + 5.01, scenario.spacing_m)
    legs = []  # rows of along, left, height, turn, pitch, camera
    for lane_m in lanes(scenario):
        leg_m = stations_m if lane_m < 0 else road.length_m - stations_m
        legs.append(np.broadcast_arrays(leg_m, lane_m, CAMERA_HEIGHT_M, 180 * (lane_m > 0), 0, 0))
    if scenario.drone:
        cameras["drone"] = DRONE
        legs.append(np.broadcast_arrays(np.arange(-10, road.length_m, DRONE_SPACING_M), 0, DRONE_HEIGHT_M, 0, -65, 1))
    along_m, left_m, height_m, turn_deg, pitch_deg, camera_index = np.concatenate(legs, axis=1).astype(float)

    frames = len(along_m)
    along_m += random.normal(0, 0.02 * min(scenario.spacing_m, 10), frames)
    left_m += 0.25 * np.sin(along_m / 23 + random.uniform(0, 6))
    # The body follows the road's slope, and sways.
    rise_ahead_deg, rise_left_deg = np.array(road.slope_deg(along_m, left_m)) * np.cos(np.radians(turn_deg))
    angles_deg = np.column_stack([road.heading_deg(along_m) + turn_deg, pitch_deg + rise_ahead_deg, rise_left_deg])
    angles_deg += random.normal(0, 0.7, (frames, 3))
    bearing = random.uniform(0, 2 * np.pi)
    offset_m = scenario.offset_m * scenario.later * np.array([np.sin(bearing), np.cos(bearing), 0])
    survey = Survey(
        name=f"simulated-street-{scenario.seed}" + "-later" * scenario.later,
        folder=folder,
        date=datetime.date(2025 + scenario.later, 5, 12),
        crs=CoordinateSystem(own=CRS, metric=CRS),
        origin=ORIGIN + offset_m,
        cameras=tuple(cameras.values()),
        images=[f"{frame:06d}.jpg" for frame in range(frames)],
        camera_index=camera_index.astype(int),
        station=np.arange(frames),
        positions=road.ground(along_m, left_m) + np.outer(height_m, (0, 0, 1)),
        world_from_camera=rotations.from_angles(*angles_deg.T),
        image_folder=folder / "images" if scenario.images else None,
    )
    return Drive(survey, tuple(cameras), along_m, left_m, angles_deg)


def reported_poses(route: Drive, scenario: Scenario) -> pd.DataFrame:
    random, survey = scenario.generator("poses"), route.survey
    shape = (len(survey), 3)
    # Satellite error drifts: half of its variance is shared with the frames of the last 100 m or so.
    memory = np.exp(-scenario.spacing_m / 100)
    start = memory * random.normal(size=(1, 3))
    drift = lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=shape), axis=0, zi=start)[0]
    error_m = scenario.position_noise_m * (drift + random.normal(size=shape)) / np.sqrt(2)
    angles_deg = route.angles_deg + random.normal(0, scenario.angle_noise_deg, shape)
    angles_deg[:, 0] %= 360
    poses = pd.DataFrame({"image": survey.images, "camera": np.array(route.camera_names)[survey.camera_index]})
    poses[["x", "y", "z"]] = survey.positions + survey.origin + error_m
    poses[["heading", "pitch", "roll"]] = angles_deg
    poses["time"] = np.cumsum(np.linalg.norm(np.diff(survey.positions, axis=0, prepend=0), axis=1)) / SPEED_M_S
    return poses.round(4)
