"""Reads the plain survey folder: survey.toml, poses.csv, images/, clouds/ and detections.csv."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from wayside.core import rotations
from wayside.core.cameras import Camera
from wayside.core.detections import Detections
from wayside.core.tables import numbers, read_table
from wayside.survey.coordinates import CoordinateSystem
from wayside.survey.survey import Survey


def read_folder(folder: Path) -> Survey:
    about = tomllib.loads((folder / "survey.toml").read_text())
    cameras = TypeAdapter(dict[str, Camera]).validate_python(about["cameras"])
    path = folder / "poses.csv"
    poses = read_table(path, ["image", "x", "y", "z"])
    positions = numbers(poses, ["x", "y", "z"], path)
    if "qw" in poses:
        world_from_camera = rotations.from_quaternions(numbers(poses, ["qw", "qx", "qy", "qz"], path))
    else:
        world_from_camera = rotations.from_angles(*numbers(poses, ["heading", "pitch", "roll"], path).T)
    images = poses["image"].tolist()
    boxes = folder / "detections.csv"
    return Survey(
        name=about["name"],
        folder=folder,
        date=about.get("date"),
        crs=CoordinateSystem(own=about.get("crs"), metric=about.get("crs")),
        origin=positions[0],
        cameras=tuple(cameras.values()),
        images=images,
        camera_index=pd.Index(cameras).get_indexer(poses["camera"]) if "camera" in poses else np.zeros(len(poses), int),
        station=pd.factorize(poses["station"])[0] if "station" in poses else np.arange(len(poses)),
        positions=positions - positions[0],
        world_from_camera=world_from_camera,
        image_folder=folder / "images" if (folder / "images").is_dir() else None,
        cloud_files=tuple(sorted((folder / "clouds").glob("*.la[sz]"))),
        detections=_read_detections(boxes, images) if boxes.exists() else None,
    )


def _read_detections(path: Path, images: list[str]) -> Detections:
    table = read_table(path, ["image", "category", "x1", "y1", "x2", "y2"])
    return Detections(
        frame=pd.Index(images).get_indexer(table["image"]),
        category=table["category"].to_numpy(str),
        xyxy=numbers(table, ["x1", "y1", "x2", "y2"], path),
        score=numbers(table, ["score"], path)[:, 0] if "score" in table else np.ones(len(table)),
    )
