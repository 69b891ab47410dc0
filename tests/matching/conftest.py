"""Small drives made from arrays, with boxes projected from upright cuboids."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from wayside.core.cameras import Equirectangular, Pinhole
from wayside.core.detections import Detections
from wayside.core.rotations import from_angles
from wayside.knowledge_base.schema import load_schema
from wayside.simulation.write import simulate
from wayside.survey.readers import read_survey

CAMERAS = {
    "panorama": Equirectangular(width=8192, height=4096),
    "forward": Pinhole(width=1280, height=720, fx=800, fy=800, cx=640, cy=360),
}
CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


@pytest.fixture(scope="session")
def schema():
    return load_schema()


@pytest.fixture(scope="session")
def drive(tmp_path_factory):
    """Makes a survey that heads along +y, 2.2 m over the ground."""
    folder = simulate(Path(tmp_path_factory.mktemp("drive"), "street"), boxes_only=True, length_m=10).folder
    template = read_survey(folder)

    def make(along_m, camera="panorama", pitch_deg=0, roll_deg=0):
        count = len(along_m)
        return replace(
            template,
            cameras=(CAMERAS[camera],),
            images=[f"{frame}.jpg" for frame in range(count)],
            camera_index=np.zeros(count, int),
            station=np.arange(count),
            positions=np.column_stack([np.zeros(count), along_m, np.full(count, 2.2)]),
            world_from_camera=from_angles(np.zeros(count), pitch_deg, roll_deg),
            detections=None,
            times_s=None,
        )

    return make


@pytest.fixture(scope="session")
def observe():
    """Gives the boxes of assets of one category and size within 32 m, and the asset of each."""

    def project(survey, category, centres, size_m, noise_px=1.0, seed=0):
        camera, rows = survey.cameras[0], []
        for frame, (asset, centre) in product(range(len(survey)), enumerate(np.asarray(centres, float))):
            if np.linalg.norm(centre - survey.positions[frame]) < 32:
                pixels = survey.project(frame, centre + CORNERS * size_m)
                if camera.model == "equirectangular":
                    pixels[:, 0] += camera.width * (pixels[:, 0].max() - pixels[:, 0] > camera.width / 2)
                elif not ((pixels >= 0) & (pixels <= (camera.width, camera.height))).all():
                    continue
                rows.append([frame, asset, *pixels.min(axis=0), *pixels.max(axis=0)])
        rows = np.array(rows)
        xyxy = rows[:, 2:] + np.random.default_rng(seed).normal(0, noise_px, (len(rows), 4))
        return Detections(rows[:, 0], np.full(len(rows), category), xyxy, np.full(len(rows), 0.9)), rows[:, 1]

    return project
