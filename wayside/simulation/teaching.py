"""Teaching material for `wayside learn`, cut from a rendered street: labelled crops, and boxes as a COCO file."""

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd
from PIL import Image

from wayside.core.images import crop
from wayside.simulation.boxes import Sightings
from wayside.simulation.things import Thing
from wayside.simulation.truth import attribute_table
from wayside.survey.survey import Survey
from wayside.survey.whu_labels import CLASSES

CROPS_PER_ASSET = 3
LEAST_CLARITY = 0.55
LEAST_SIDE_PX = 24  # the longer one


def write_crops(survey: Survey, things: Sequence[Thing], seen: Sightings, seed: int) -> None:
    """truth/labels.csv and truth/crops/. Each asset is a group, and every fourth is kept for testing."""
    sides = seen.xyxy[:, 2:] - seen.xyxy[:, :2]
    views = pd.DataFrame({"id": seen.id, "frame": seen.frame, "merit": np.sqrt(sides.prod(axis=1)) * seen.clarity**2})
    views = views[seen.is_asset & (seen.clarity >= LEAST_CLARITY) & (sides.max(axis=1) >= LEAST_SIDE_PX)]
    views = views.sort_values("merit", kind="stable").groupby("id").tail(CROPS_PER_ASSET).sort_index()
    names = pd.Series([f"crops/{view.id:04d}-{view.frame:04d}.jpg" for view in views.itertuples()], views.index, str)
    (survey.folder / "truth" / "crops").mkdir()
    for frame, rows in views.groupby("frame").groups.items():
        image = survey.read_image(frame)
        for row in rows:
            picture = Image.fromarray(crop(image, seen.xyxy[row], wraps=survey.is_panorama(frame)))
            picture.thumbnail((448, 448))
            picture.save(survey.folder / "truth" / names[row], quality=90)

    by_id = {thing.id: thing for thing in things}
    assets = [by_id[number] for number in views["id"]]
    rows = [
        (name, asset.kind, f"street{seed}-{asset.id}", "train" if asset.id % 4 else "test")
        for name, asset in zip(names, assets, strict=True)
    ]
    labels = pd.DataFrame(rows, columns=["image", "category", "group", "split"]).join(attribute_table(assets))
    labels.to_csv(survey.folder / "truth" / "labels.csv", index=False, lineterminator="\n")


def coco(survey: Survey, seen: Sightings, image_folder: str) -> str:
    """The last quarter of the frames is kept for testing. A box that crosses the seam runs past the width."""
    images = [
        {
            "id": frame + 1,
            "file_name": image_folder + name,
            "width": survey.camera(frame).width,
            "height": survey.camera(frame).height,
            "split": "train" if frame < 0.75 * len(survey) else "test",
        }
        for frame, name in enumerate(survey.images)
    ]
    seen = seen[seen.is_asset]
    xywh = np.hstack([seen.xyxy[:, :2], seen.xyxy[:, 2:] - seen.xyxy[:, :2]]).round(1).tolist()
    annotations = [
        {
            "id": row + 1,
            "image_id": int(seen.frame[row]) + 1,
            "category_id": CLASSES.index(seen.category[row]) + 1,
            "bbox": box,
            "area": round(box[2] * box[3], 1),
            "iscrowd": 0,
        }
        for row, box in enumerate(xywh)
    ]
    categories = [{"id": number, "name": name} for number, name in enumerate(CLASSES, 1)]
    return json.dumps({"images": images, "annotations": annotations, "categories": categories})
