"""Blurs pictures that leave the inventory. The originals stay, since blur would be read as damage."""

from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path

import numpy as np
from PIL import Image

from wayside.core.arrays import Floats, Pixels
from wayside.core.errors import UnreadableImage
from wayside.core.images import CROP_CONTEXT, read_image
from wayside.core.records import View
from wayside.core.settings import Settings

STREET_LEVEL_M = 2.6  # faces and number plates are lower than this, also in a lorry's cab
BLUR_CELLS = 6  # across a blurred region's shorter side: too few to hold a face or a character
_BYSTANDERS = ("person", "car", "truck", "bus", "motorcycle")
_LEAST_SCORE = 0.2  # a wrongly blurred hedge costs nothing
_LONGEST_TILE_PX = 2100  # shrunk from more than this, a pedestrian is too small for the detector


def shareable_crop(folder: Path, view: View, pole_height_m: float | None = None) -> Image.Image:
    """A view's crop with all but the asset's own box blurred.

    A pole's box is mostly the street behind it, so given its height, the part at street level is blurred too.
    """
    path = (folder / view.crop).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise UnreadableImage(f"{view.crop}: lies outside the inventory's folder. Run the survey again.")
    crop = Image.fromarray(read_image(path))
    margin = CROP_CONTEXT / (1 + 2 * CROP_CONTEXT)
    kept = max(0.3, 1 - STREET_LEVEL_M / pole_height_m) if pole_height_m else 1
    sharp = np.array([margin, margin, 1 - margin, margin + kept * (1 - 2 * margin)]) * (crop.size * 2)
    return _with_parts_of(_blurred(crop), crop, sharp[None])


def shareable_frame(image: Pixels, readable_xyxy: Floats) -> Image.Image:
    """A whole image with the people and vehicles that DETR finds blurred, except within `readable_xyxy`."""
    original = Image.fromarray(image)
    result = original.copy()
    for box in _bystanders(image):
        region = _pixel_box(box, original)
        result.paste(_blurred(original.crop(region)), region)
    return _with_parts_of(result, original, readable_xyxy)


def _bystanders(image: Pixels) -> Iterator[Floats]:
    from wayside.models.detect_detr import load_detr
    from wayside.tools.detect.frames import resized, working_scale

    detr = load_detr(Settings().model("detector"))
    labels = [detr.labels.index(name) for name in _BYSTANDERS]
    for (top, bottom), (left, right) in product(*map(_overlapping_spans, image.shape[:2])):
        tile = image[top:bottom, left:right]
        view, stretch = resized(tile, working_scale(tile))
        sight = detr.see(view)
        for box in sight.xyxy[sight.probabilities[:, labels].sum(axis=1) >= _LEAST_SCORE] / stretch:
            yield box + np.tile([left, top], 2) + 0.05 * np.concatenate([box[:2] - box[2:], box[2:] - box[:2]])


def _overlapping_spans(length_px: int) -> list[tuple[int, int]]:
    edges = np.linspace(0, length_px, -(-length_px // _LONGEST_TILE_PX) + 1).astype(int).tolist()
    return [(max(start - _LONGEST_TILE_PX // 10, 0), end) for start, end in pairwise(edges)]


def _blurred(picture: Image.Image) -> Image.Image:
    cell_px = max(min(picture.size) // BLUR_CELLS, 4)
    return picture.reduce(cell_px).resize(picture.size, Image.Resampling.BICUBIC)


def _with_parts_of(blurred: Image.Image, original: Image.Image, xyxy: Floats) -> Image.Image:
    for box in xyxy:
        region = _pixel_box(box, original)
        blurred.paste(original.crop(region), region)
    return blurred


def _pixel_box(xyxy: Floats, picture: Image.Image) -> tuple[int, int, int, int]:
    left, top = np.clip(np.floor(xyxy[:2]), 0, np.array(picture.size) - 1).astype(int).tolist()
    right, bottom = np.clip(np.ceil(xyxy[2:]), (left + 1, top + 1), picture.size).astype(int).tolist()
    return left, top, right, bottom
