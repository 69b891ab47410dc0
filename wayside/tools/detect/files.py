"""Detection in image files, and the table that it gives."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wayside.core.detections import Detections
from wayside.core.errors import UnreadableImage
from wayside.core.files import replacing
from wayside.core.images import read_image
from wayside.core.progress import note, track
from wayside.core.settings import Settings
from wayside.tools.detect.boxes import in_frame
from wayside.tools.detect.frames import detect_image
from wayside.tools.detect.loading import load_detector


@dataclass(frozen=True)
class DetectedImages:
    images: list[str]  # as given; a box's `frame` is a place in this list
    boxes: Detections
    skipped: list[str]  # why each unreadable image was left out

    def write_csv(self, path: Path) -> None:
        """Writes a survey's `detections.csv`."""
        boxes = self.boxes
        with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
            table = csv.writer(file, lineterminator="\n")
            table.writerow(["image", "category", "x1", "y1", "x2", "y2", "score"])
            for frame, category, xyxy, score in zip(boxes.frame, boxes.category, boxes.xyxy, boxes.score, strict=True):
                table.writerow([self.images[frame], category, *(f"{edge:.1f}" for edge in xyxy), f"{score:.5f}"])


def detect_images(
    images: Sequence[str | Path], settings: Settings | None = None, *, panorama: bool | None = None
) -> DetectedImages:
    """Runs `detect_image` on each file. An unreadable image is skipped, unless all are."""
    detector, parts, skipped = None, [], []
    for frame, path in enumerate(track(images, "Detecting")):
        try:
            image = read_image(Path(path))
        except UnreadableImage as error:
            skipped.append(str(error))
            continue
        detector = detector or load_detector(settings or Settings())
        boxes = detect_image(detector, image, panorama)
        parts.append(in_frame(boxes, frame))
    if skipped and not parts:
        raise UnreadableImage(skipped[0])
    for reason in skipped:
        note(f"Skipped {reason}")
    return DetectedImages([str(path) for path in images], Detections.join(parts), skipped)
