"""The last survey's boxes as a COCO file, to train a detector on."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wayside.core.errors import UnreadableImage, WaysideError
from wayside.core.files import replacing
from wayside.core.progress import note, track
from wayside.core.records import Box
from wayside.inventory.exports.source import found_by_last_drive, last_drive, reopen_survey
from wayside.inventory.privacy import shareable_frame
from wayside.inventory.store import Inventory
from wayside.survey.survey import Survey

KEPT_READABLE = "traffic_sign"


def write_coco(path: Path, inventory: Inventory, ids: Sequence[str], images: bool, survey_folder: Path | None) -> None:
    """File names are the survey's own. With `images`, they are those of blurred copies in a folder beside `path`."""
    entry = last_drive(inventory)
    frames = inventory.frames(entry.number)[["image", "width", "height"]].itertuples(index=False)
    listed = {
        name: {"id": number, "file_name": name, "width": width, "height": height}
        for number, (name, width, height) in enumerate(frames, 1)
    }
    category_ids = {name: number for number, name in enumerate(inventory.schema.categories, 1)}
    annotations: list[dict[str, Any]] = []
    readable = defaultdict(list)
    for asset in found_by_last_drive(inventory, ids, boxes=True):
        for box in asset.observations:
            if (frame := listed.get(box.image)) is None:  # of a reviewed asset, kept from a survey since replaced
                continue
            for x1, y1, x2, y2 in _within_frame(box.xyxy, frame["width"], frame["height"]):
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": frame["id"],
                        "category_id": category_ids[asset.category],
                        "bbox": [round(side, 1) for side in (x1, y1, x2 - x1, y2 - y1)],
                        "area": round((x2 - x1) * (y2 - y1), 1),
                        "iscrowd": 0,
                        "score": round(box.score, 3),
                        "asset_id": asset.id,
                    }
                )
                if images and asset.category == KEPT_READABLE:
                    readable[box.image].append((x1, y1, x2, y2))
    # A frame with no box may not have been looked at, and must not pass for an example of an empty street.
    boxed = {annotation["image_id"] for annotation in annotations}
    used = [frame for frame in listed.values() if frame["id"] in boxed]
    if images:
        used = list(_blurred_copies(path, reopen_survey(inventory, survey_folder), used, readable))
        copied = {frame["id"] for frame in used}
        annotations = [annotation for annotation in annotations if annotation["image_id"] in copied]
    document = {
        "info": {"description": f"{entry.name}: model-labelled boxes from Wayside", "date_created": str(entry.day)},
        "images": used,
        "annotations": annotations,
        "categories": [{"id": number, "name": name} for name, number in category_ids.items()],
    }
    with replacing(path) as draft:
        draft.write_text(json.dumps(document), encoding="utf-8")


def _within_frame(xyxy: Box, width: int, height: int) -> Iterator[Box]:
    """COCO knows no seam, so a box that crosses a panorama's becomes two."""
    x1, y1, x2, y2 = xyxy
    for shift in (0, width) if width == 2 * height else (0,):
        part = max(x1 - shift, 0), max(y1, 0), min(x2 - shift, width), min(y2, height)
        if part[2] > part[0] and part[3] > part[1]:
            yield part


def _blurred_copies(
    path: Path, survey: Survey, frames: Sequence[dict[str, Any]], readable: dict[str, list[Box]]
) -> Iterator[dict[str, Any]]:
    if survey.image_folder is None:
        raise WaysideError(f"{survey.folder}: has no images. Leave out --images.")
    for frame in track(frames, "Blurring"):
        try:
            image = survey.read_image(survey.frame_of[frame["file_name"]])
        except UnreadableImage as error:
            note(f"Left out: {error}")
            continue
        name = f"{path.stem}-images/{frame['id']:06d}.jpg"
        with replacing(path.parent / name) as draft:
            shareable_frame(image, np.reshape(readable[frame["file_name"]], (-1, 4))).save(draft, quality=92)
        yield frame | {"file_name": name, "survey_image": frame["file_name"]}
