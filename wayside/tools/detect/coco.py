"""Reads labelled boxes from a COCO file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from wayside.core.arrays import Mask, Pixels
from wayside.core.detections import Detections
from wayside.core.errors import WaysideError
from wayside.core.images import read_image
from wayside.core.progress import note
from wayside.knowledge_base.schema import Schema

IMAGE_FOLDERS = (".", "images", "PanoImages", "data", "../images")


class _Entry(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class _Image(_Entry):
    id: str
    file_name: str
    width: float | None = None
    height: float | None = None
    split: str | None = None


class _Category(_Entry):
    id: str
    name: str


class _Annotation(_Entry):
    image_id: str
    category_id: str
    bbox: tuple[float, float, float, float]
    iscrowd: bool = False


class _Coco(_Entry):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


@dataclass(frozen=True)
class BoxLabels:
    """Images in which every asset of `categories` is boxed. They say nothing about other categories."""

    source: Path
    images: list[Path]
    sizes: list[tuple[float | None, float | None]]  # the width and height that the boxes were drawn on
    categories: list[str]
    boxes: Detections
    crowd: Mask  # boxes round a group, where nothing counts as right or wrong

    def read_image(self, frame: int) -> Pixels:
        image = read_image(self.images[frame])
        width, height = self.sizes[frame]
        if width and height and (height, width) != image.shape[:2]:
            raise WaysideError(
                f"{self.images[frame]}: is {image.shape[1]} x {image.shape[0]}, but {self.source.name} says "
                f"{width:g} x {height:g}, so its boxes would not fit. Export the images and the labels together."
            )
        return image


def read_coco(path: Path, schema: Schema, split: str | None = None) -> BoxLabels:
    """Categories are matched to the schema's by name or alias."""
    coco = _parse(path)
    category_of = _categories(path, coco, schema)
    images = [image for image in coco.images if split is None or (image.split or "").casefold() == split.casefold()]
    if not images:
        splits = ", ".join(sorted({image.split for image in coco.images if image.split})) or "none"
        raise WaysideError(f"{path}: no image has the split {split} (its splits: {splits}). Change or drop --split.")
    frame_of = {image.id: frame for frame, image in enumerate(images)}
    used = [entry for entry in coco.annotations if entry.image_id in frame_of and entry.category_id in category_of]
    if flat := sum(min(entry.bbox[2:]) <= 0 for entry in used):
        note(f"{path}: left out {flat} boxes that have no width or height.")
        used = [entry for entry in used if min(entry.bbox[2:]) > 0]
    xywh = np.array([entry.bbox for entry in used]).reshape(-1, 4)
    boxes = Detections(
        frame=np.array([frame_of[entry.image_id] for entry in used]),
        category=np.array([category_of[entry.category_id] for entry in used]),
        xyxy=np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]),
        score=np.ones(len(used)),
    )
    return BoxLabels(
        source=path,
        images=[_locate(path, image.file_name) for image in images],
        sizes=[(image.width, image.height) for image in images],
        categories=sorted(set(category_of.values())),
        boxes=boxes,
        crowd=np.array([entry.iscrowd for entry in used], bool),
    )


def _parse(path: Path) -> _Coco:
    try:
        coco = _Coco.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError) as error:
        raise WaysideError(f"{path}: cannot be read ({error}). Give a COCO file saved as UTF-8.") from error
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the file"
        raise WaysideError(f"{path}: is not a COCO file ({place}: {fault['msg']}). Export it as COCO JSON.") from None
    image_ids, category_ids = {image.id for image in coco.images}, {category.id for category in coco.categories}
    if len(image_ids) < len(coco.images) or len(category_ids) < len(coco.categories):
        raise WaysideError(f"{path}: two images or two categories share an id. Give each its own.")
    for index, entry in enumerate(coco.annotations):
        if entry.image_id not in image_ids or entry.category_id not in category_ids:
            raise WaysideError(
                f"{path}: annotations.{index} names image {entry.image_id} and category {entry.category_id}, "
                "and one of them is not listed. List it, or remove the annotation."
            )
    return coco


def _categories(path: Path, coco: _Coco, schema: Schema) -> dict[str, str]:
    """The schema's name for each id. A category that is listed but never boxed was probably not looked for."""
    boxed = {entry.category_id for entry in coco.annotations}
    written = {category.id: category.name for category in coco.categories if category.id in boxed}
    known = {key: category for key, name in written.items() if (category := schema.category_named(name))}
    strange = ", ".join(name for key, name in written.items() if key not in known)
    remedy = "Add a category or an alias to the knowledge base's schema.toml."
    if not written:
        raise WaysideError(f"{path}: has no annotations. Export it with its boxes.")
    if not known:
        raise WaysideError(f"{path}: the schema has none of its categories ({strange}). {remedy}")
    if strange:
        note(f"{path}: left out {strange}, which the schema lacks. {remedy}")
    return known


def _locate(path: Path, file_name: str) -> Path:
    """Labelling tools write a name with or without its folder. An absent image is reported when it is read."""
    written = Path(file_name.replace("\\", "/"))
    places = [path.parent / folder / name for name in (written, written.name) for folder in IMAGE_FOLDERS]
    return next((place for place in places if place.is_file()), places[0])
