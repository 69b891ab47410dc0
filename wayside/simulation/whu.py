"""Rewrites a simulated street as a city of the WHU-Infra3D release."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import laspy
import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from wayside.core.arrays import Floats
from wayside.core.rotations import from_angles
from wayside.simulation.drive import ORIGIN
from wayside.simulation.lidar import write_laz
from wayside.simulation.scenario import WhuConvention
from wayside.survey.whu_labels import BOX_FOLDER, CLASSES, POSE_FILE


class Angles(NamedTuple):
    axes: str  # intrinsic, about the body's right (X), forward (Y) and up (Z)
    signs: tuple[int, int, int]  # of roll, pitch and heading, against turns by the right hand
    zero_heading_deg: float  # the bearing at which the heading is 0
    centre_column_deg: float  # clockwise from the body's forward


# The release does not state its convention, so a reader has to cope with any of these.
CONVENTIONS = {
    "compass": Angles("ZXY", (1, 1, -1), 0, 0),
    "east": Angles("ZXY", (1, -1, 1), 90, 0),
    "rear": Angles("ZYX", (-1, 1, -1), 0, 180),
}
_CHINESE = {
    "type": "类型", "shape": "形状", "color": "颜色", "material": "材质", "posture": "位姿状态", "state": "工作状态",
    "condition": "损坏情况", "safety": "隐患情况", "occlusion": "遮挡情况", "arms": "灯臂数量",
    "reflective": "反光属性", "pattern": "表面图案", "device": "设备类型",
    "pedestrian": "行人信号灯", "on": "正在亮灯", "red": "红", "intact": "完好", "light_only": "纯信号灯",
}  # fmt: skip


def write_whu(street: Path, city: Path, convention: WhuConvention = "compass") -> None:
    """`street` is a simulated survey with panoramas or their boxes. `city` gets a CoreSet in local coordinates."""
    core = city / "CoreSet"
    for name in ("PanoImages", BOX_FOLDER, "Attributes", "PointCloud"):
        (core / name).mkdir(parents=True)
    poses = pd.read_csv(street / "poses.csv")
    poses[["x", "y", "z"]] -= ORIGIN
    poses[["roll", "pitch", "heading"]] = _angles_deg(poses, CONVENTIONS[convention])
    poses["stem"] = poses["image"].str.removesuffix(".jpg")
    columns = ["stem", "time", "time", "x", "y", "z", "roll", "pitch", "heading"]
    poses[columns].to_csv(core / POSE_FILE, sep=" ", header=False, index=False, float_format="%.4f")
    _write_labels(street / "truth", core)

    if (street / "images").is_dir():
        shutil.copytree(street / "images", core / "PanoImages", dirs_exist_ok=True)
        coco = json.loads((street / "truth" / "coco.json").read_text(encoding="utf-8"))
        for image in coco["images"]:
            image["file_name"] = Path(image["file_name"]).name
        for category in coco["categories"]:
            category["name"] = _title(category["name"])
        (core / "coco_core.json").write_text(json.dumps(coco), encoding="utf-8")
    for path in sorted(street.glob("clouds/*.laz")):
        cloud = laspy.read(path)
        fields = {name: cloud[name] for name in ("intensity", "Semantic", "Instance")}
        write_laz(core / "PointCloud" / path.name, cloud.xyz - ORIGIN, fields, None, cloud.header.creation_date)


def _title(category: str) -> str:
    return category.replace("_", " ").title()


def _angles_deg(poses: pd.DataFrame, convention: Angles) -> Floats:
    """Roll, pitch and heading (n, 3)."""
    world_from_camera = from_angles(*poses[["heading", "pitch", "roll"]].to_numpy().T)
    world_from_view = Rotation.from_matrix(world_from_camera @ from_angles(np.zeros(1))[0].T)
    before, after = (
        Rotation.from_euler("z", turn_deg, degrees=True)
        for turn_deg in (convention.zero_heading_deg, convention.centre_column_deg)
    )
    turns_deg = (before * world_from_view * after).as_euler(convention.axes, degrees=True)
    return turns_deg[:, [convention.axes.index(axis) for axis in "YXZ"]] * convention.signs


def _write_labels(truth: Path, core: Path) -> None:
    assets = pd.read_csv(truth / "assets.csv", dtype={"arms": str})
    attribute_names = assets.columns[assets.columns.get_loc("defects") + 1 :]
    assets[["x", "y", "z"]] -= ORIGIN
    assets["name"], assets["yaw"] = assets["category"].map(_title), np.radians(90 - assets["facing_deg"])
    boxes = pd.read_csv(truth / "observations.csv").merge(assets, on=["id", "category"])
    columns = ["name", "x1", "y1", "x2", "y2", "height_m", "width_m", "depth_m", "x", "y", "z", "yaw", "id"]
    for image, rows in boxes.groupby("image"):
        stem = Path(image).stem
        rows[columns].round(3).to_csv(core / BOX_FOLDER / f"{stem}.txt", header=False, index=False)
        objects = [
            {
                "id": number,
                "label_id": CLASSES.index(box["category"]) + 1,
                "bbox": [box["x1"], box["y1"], round(box["x2"] - box["x1"], 1), round(box["y2"] - box["y1"], 1)],
                "category": box["name"],
                "attributes": dict(_as_released(name, box[name]) for name in attribute_names if pd.notna(box[name])),
            }
            for number, box in enumerate(rows.to_dict("records"))
        ]
        text = json.dumps({"detected_objects": objects}, ensure_ascii=False)
        (core / "Attributes" / f"{stem}.json").write_text(text, encoding="utf-8")


def _as_released(name: str, value: str) -> tuple[str, object]:
    """In Chinese where the release's word is known. A colour is a list, and a count is a number."""
    word = _CHINESE.get(value, value)
    return _CHINESE.get(name, name), [word] if name == "color" else int(word) if word.isdecimal() else word
