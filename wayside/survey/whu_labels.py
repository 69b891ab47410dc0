"""The labels of the WHU-Infra3D release: tracked boxes, 3D centres and attributes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from wayside.core.arrays import Floats, Ints, Strings
from wayside.core.detections import Detections, overlap
from wayside.core.errors import WaysideError
from wayside.core.tables import numbers, read_table, spelled_plainly
from wayside.survey.names import IMAGE_SUFFIXES, Names, list_files
from wayside.survey.survey import Survey

POSE_FILE = "INSPose_refined.txt"
BOX_FOLDER = "image_detect_track_3dbox"
CLASSES = (
    "traffic_sign", "street_light", "signal_light", "surveillance_camera", "cylindrical_bollard",
    "fire_hydrant", "trash_bin", "manhole", "traffic_cone", "spherical_bollard",
)  # fmt: skip

_BOX_NUMBERS = ["x1", "y1", "x2", "y2", "h", "w", "l", "x", "y", "z", "yaw"]
_KEYS = {
    "类型": "type", "形状": "shape", "颜色": "color", "材质": "material", "位姿状态": "posture", "工作状态": "state",
    "损坏情况": "condition", "破损情况": "condition", "隐患情况": "safety", "遮挡情况": "occlusion",
    "灯臂数量": "arms", "反光属性": "reflective", "表面图案": "pattern", "设备类型": "device",
}  # fmt: skip
_VALUES = {
    "信号灯": "signal_light", "行人信号灯": "pedestrian", "正在亮灯": "on", "红": "red", "完好": "intact",
    "纯信号灯": "light_only",
}  # fmt: skip
_SAME_CENTRE_M = 1.0


@dataclass(frozen=True)
class WhuBoxes:
    """One row for each labelled box."""

    detections: Detections
    ids: Strings  # of the asset that the box shows
    centres: Floats  # in the survey's own coordinates
    sizes_hwl_m: Floats
    yaw: Floats


@dataclass(frozen=True)
class WhuObject:
    image: Path
    category: str
    xyxy: tuple[float, float, float, float]
    attributes: dict[str, str]  # in English where the word is known, else as written; a list is joined with "+"
    asset_id: str  # of the tracked box in the same place; empty if there is none


class _Object(BaseModel):
    bbox: tuple[float, float, float, float]
    category: str | int = ""
    label_id: int | str = ""
    attributes: dict[str, Any] | None = None


class _AttributeFile(BaseModel):
    detected_objects: list[_Object]


def core_set(folder: Path) -> Path:
    return folder / "CoreSet" if (folder / "CoreSet").is_dir() else folder


def whu_coco(folder: Path) -> list[tuple[Path, Path]]:
    """A city's COCO files, each with its folder of images: the CoreSet's, then the BaseSet's."""
    core = core_set(folder)
    files = [core / "coco_core.json", core.resolve().parent / "BaseSet" / "coco_base.json"]
    return [(path, path.parent / "PanoImages") for path in files if path.exists()]


def read_whu_boxes(survey: Survey, frames: Ints | None = None) -> WhuBoxes:
    """The labelled boxes of some frames, or of all."""
    folder = core_set(survey.folder) / BOX_FOLDER
    if not folder.is_dir():
        raise WaysideError(f"{folder}: no such folder. Give a city of WHU-Infra3D with its labels.")
    classes: list[str] = []
    owners, ids, values = [], [], [np.empty((0, len(_BOX_NUMBERS)))]
    for frame in range(len(survey)) if frames is None else frames:
        name = Path(survey.images[frame])
        path = folder / f"{name.stem if name.suffix.lower() in IMAGE_SUFFIXES else name.name}.txt"
        if (table := _box_table(path)) is not None:
            values.append(numbers(table, _BOX_NUMBERS, path))
            owners += [frame] * len(table)
            classes += map(_category, table["class"].tolist())
            ids += table["id"].tolist()
    xyxy, sizes, centres, yaw = np.split(np.concatenate(values), [4, 7, 10], axis=1)
    xyxy[:, 2] += np.where(xyxy[:, 2] < xyxy[:, 0], survey.cameras[0].width, 0)
    detections = Detections(np.array(owners), np.array(classes), xyxy, np.ones(len(xyxy)))
    return WhuBoxes(detections, np.array(ids, str), centres, sizes, yaw[:, 0])


def read_whu_assets(survey: Survey) -> pd.DataFrame:
    """One row for each labelled asset: id, category, x, y, z."""
    boxes = read_whu_boxes(survey)
    seen = pd.DataFrame(boxes.centres, columns=["x", "y", "z"]).groupby(boxes.ids, sort=False)
    spread_m = (seen.max() - seen.min()).max(axis=1)[seen.size() > 1]
    if len(spread_m) and spread_m.median() > _SAME_CENTRE_M:
        raise WaysideError(
            f"{core_set(survey.folder) / BOX_FOLDER}: an object's centre differs from frame to frame. "
            "Give the centres in the poses' coordinates."
        )
    assets = seen.median()
    assets.insert(0, "category", pd.Series(boxes.detections.category).groupby(boxes.ids, sort=False).first())
    return assets.reset_index(names="id")


def read_whu_attributes(folder: Path) -> list[WhuObject]:
    """A city's labelled objects that have their image."""
    core = core_set(folder)
    images = list_files(core / "PanoImages", IMAGE_SUFFIXES)
    names = Names(images)
    objects: list[WhuObject] = []
    for path in sorted((core / "Attributes").glob("*.json")):
        try:
            written = _AttributeFile.model_validate_json(path.read_text(encoding="utf-8-sig")).detected_objects
        except (ValidationError, UnicodeDecodeError):
            raise WaysideError(f"{path}: is not a list of detected_objects with a bbox each. Restore it.") from None
        if (place := names.find(path.stem)) >= 0:
            xyxy = np.array([one.bbox for one in written]).reshape(-1, 4)
            xyxy[:, 2:] += xyxy[:, :2]
            ids = _asset_ids(core / BOX_FOLDER / f"{path.stem}.txt", xyxy)
            image = core / "PanoImages" / images[place]
            objects += (_translated(*labels, image) for labels in zip(written, ids, strict=True))
    return objects


def _box_table(path: Path) -> pd.DataFrame | None:
    """None for a frame with no boxes, whose file is absent or empty."""
    if path.exists() and path.stat().st_size > len("\r\n"):
        return read_table(path, names=["class", *_BOX_NUMBERS, "id"])
    return None


def _asset_ids(path: Path, xyxy: Floats) -> list[str]:
    if (table := _box_table(path)) is None:
        return [""] * len(xyxy)
    overlaps = overlap(xyxy, numbers(table, _BOX_NUMBERS[:4], path))
    return np.where(overlaps.max(axis=1) > 0.5, table["id"].to_numpy(str)[overlaps.argmax(axis=1)], "").tolist()


def _translated(written: _Object, asset_id: str, image: Path) -> WhuObject:
    x, y, width, height = written.bbox
    category = _category(str(written.category))
    if category not in CLASSES and _category(str(written.label_id)) in CLASSES:
        category = _category(str(written.label_id))
    attributes: dict[str, str] = {}
    for key, value in (written.attributes or {}).items():
        words = [str(word) for word in (value if isinstance(value, list) else [value]) if word is not None]
        name = _KEYS.get(key, key)
        attributes[key if name in attributes else name] = "+".join(_VALUES.get(word, word) for word in words)
    return WhuObject(image, category, (x, y, x + width, y + height), attributes, asset_id)


def _category(written: str) -> str:
    if written.isdecimal() and 1 <= int(written) <= len(CLASSES):
        return CLASSES[int(written) - 1]
    return _VALUES.get(written) or spelled_plainly(written)
