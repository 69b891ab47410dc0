"""The labelled images that a knowledge base keeps for its detector, and the training views cut from them."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from wayside.core.arrays import Floats, Pixels
from wayside.core.detections import Detections
from wayside.core.errors import UnreadableImage, WaysideError
from wayside.core.files import replacing
from wayside.core.images import read_image
from wayside.core.progress import note, track
from wayside.core.records import Box
from wayside.tools.detect.coco import BoxLabels
from wayside.tools.detect.frames import looks_like_panorama, resized, working_scale

WINDOW_PX = 512
CLEAR_SHARE = 0.6  # of a box that must be in a view for it to count as an example


class Marks(BaseModel):
    """Every asset of one category in one image."""

    boxes: list[Box] = []
    crowds: list[Box] = []


class Lessons(BaseModel):
    """Images are named by their content. A category absent from an image's entry was not looked for there."""

    version: Literal[1] = 1
    images: dict[Annotated[str, Field(pattern=r"^[0-9a-f]+(\.\w+)?$")], dict[str, Marks]] = {}

    @classmethod
    def read(cls, folder: Path) -> "Lessons":
        path = folder / "boxes.json"
        try:
            return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()
        except ValidationError as error:
            raise WaysideError(
                f"{path}: is damaged or from another version ({error.errors()[0]['msg']}). "
                "Restore it, or delete it and teach the COCO files again."
            ) from None

    def add(self, labels: BoxLabels, folder: Path) -> int:
        """Copies the images into `folder` and saves. New labels for an image and a category replace the old.

        Returns how many images could be read.
        """
        names, skipped = {}, []
        for frame, source in enumerate(track(labels.images, "Reading images")):
            try:
                labels.read_image(frame)
                names[frame] = hashlib.sha256(source.read_bytes()).hexdigest()[:24] + source.suffix.lower()
            except UnreadableImage as error:
                skipped.append(error)
        if not names:
            raise skipped[0]
        if skipped:
            note(f"Skipped {len(skipped)} images. The first: {skipped[0]}")
        for frame, name in names.items():
            if not (folder / "images" / name).exists():
                with replacing(folder / "images" / name) as draft:
                    shutil.copyfile(labels.images[frame], draft)
            self.images.setdefault(name, {}).update({category: Marks() for category in labels.categories})
        boxes = labels.boxes
        for frame, category, xyxy, crowd in zip(boxes.frame, boxes.category, boxes.xyxy, labels.crowd, strict=True):
            if frame in names:
                marks = self.images[names[frame]][category]
                (marks.crowds if crowd else marks.boxes).append(tuple(xyxy.tolist()))
        with replacing(folder / "boxes.json") as draft:
            draft.write_text(self.model_dump_json(), encoding="utf-8")
        return len(names)

    def boxes(self, name: str, categories: Sequence[str]) -> Detections:
        """The score is 1 for an example, and 0 for a box that is neither an example nor background."""
        rows = [
            (0, category, xyxy, score)
            for category, marks in self.images[name].items()
            if category in categories
            for score, group in ((1, marks.boxes), (0, marks.crowds))
            for xyxy in group
        ]
        return Detections(*map(np.array, zip(*rows, strict=True))) if rows else Detections.empty()

    def subjects(self) -> dict[tuple[str, ...], list[str]]:
        """Categories that were looked for in the same images, and those images. Each category is in one subject."""
        images_of: dict[str, list[str]] = {}
        for name in sorted(self.images):
            for category in self.images[name]:
                images_of.setdefault(category, []).append(name)
        together: dict[tuple[str, ...], list[str]] = {}
        for category, names in sorted(images_of.items()):
            if any(self.images[name][category].boxes for name in names):
                together.setdefault(tuple(names), []).append(category)
        return {tuple(categories): list(names) for names, categories in together.items()}


@dataclass(frozen=True)
class TrainingView:
    pixels: Pixels
    boxes: Detections  # scored as in `Lessons.boxes`


def training_views(path: Path, boxes: Detections, windows: int) -> Iterator[TrainingView]:
    """A kept image as the detector sees it, then `windows` parts of it, mirrored and at other scales."""
    image = read_image(path)
    wraps = looks_like_panorama(image)
    if not wraps:
        view, stretch = resized(image, working_scale(image))
        yield _view(view, boxes, boxes.xyxy * stretch)
    for index in range(windows + 2 * wraps):
        random = np.random.default_rng([int(path.stem, 16), index])
        scale = (0.6 if wraps else working_scale(image)) * np.exp(random.uniform(-0.7, 0.45))
        yield _window(image, boxes, scale, random, mirrored=index % 2 == 0, wraps=wraps)


def _window(
    image: Pixels, boxes: Detections, scale: float, random: np.random.Generator, *, mirrored: bool, wraps: bool
) -> TrainingView:
    size = np.array(image.shape[1::-1])
    centre = size / 2
    if len(boxes):
        # Each category in the image is as likely to be chosen as any other, however few its boxes.
        chosen = random.choice(np.flatnonzero(boxes.category == random.choice(np.unique(boxes.category))))
        centre = boxes.centres[chosen]
        scale = min(scale, 0.85 * WINDOW_PX / np.max(boxes.xyxy[chosen, 2:] - boxes.xyxy[chosen, :2]))
    span = np.minimum(round(WINDOW_PX / scale), size)
    corner = (centre - span * random.uniform(0.35, 0.65, 2)).astype(int)
    corner = np.where([wraps, False], corner, corner.clip(0, size - span))
    part = image[corner[1] : corner[1] + span[1]].take(corner[0] + np.arange(span[0]), axis=1, mode="wrap")
    xyxy = boxes.xyxy - np.tile(corner, 2)
    if wraps:
        xyxy[:, ::2] -= np.round((xyxy[:, :1] - span[0] / 2) / size[0]) * size[0]
    if mirrored:
        part, xyxy[:, ::2] = np.ascontiguousarray(part[:, ::-1]), span[0] - xyxy[:, 2::-2]
    view, stretch = resized(part, scale)
    return _view(view, boxes, xyxy * stretch)


def _view(pixels: Pixels, boxes: Detections, xyxy: Floats) -> TrainingView:
    inside = xyxy.clip(0, np.tile(pixels.shape[1::-1], 2))
    share = (inside[:, 2:] - inside[:, :2]).prod(axis=1) / (xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1)
    return TrainingView(pixels, replace(boxes, xyxy=inside, score=boxes.score * (share >= CLEAR_SHARE))[share > 0])
