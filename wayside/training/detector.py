"""Fine-tunes Ultralytics weights or a Grounding DINO on the boxes that a knowledge base keeps."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError
from wayside.core.files import replacing
from wayside.core.progress import note, track
from wayside.core.settings import Settings
from wayside.models.detect_grounding import GroundingDino
from wayside.models.detect_yolo import load_yolo
from wayside.models.runtime import device
from wayside.tools.detect.backends import phrase_for
from wayside.tools.detect.loading import Family, family_of, taught_folder
from wayside.training.detector_lessons import Lessons, TrainingView, training_views

YOLO_IMAGE_PX = 800
VALIDATION_EVERY = 10  # images


def train_detector(kb: Path, out: Path, settings: Settings, epochs: int = 20) -> Path:
    """Starts from the settings' detector. Returns what to give as `--detector`, which is `out` or a file in it."""
    lessons, folder = Lessons.read(taught_folder(kb)), taught_folder(kb)
    if not lessons.subjects():
        raise WaysideError(f"{kb}: holds no boxes. Add some with `wayside learn COCO_FILE --kb {kb}`.")
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise WaysideError(f"{out}: already holds something. Give a new folder as --out.")
    name = settings.model("detector")
    family = family_of(name)
    if family is Family.DETR:
        raise WaysideError(
            f"{name}: is taught by `wayside learn` alone. To fine-tune, give --profile full or --detector WEIGHTS.pt."
        )
    torch.manual_seed(0)
    if family is Family.ULTRALYTICS:
        return _train_yolo(name, lessons, folder, out, epochs)
    return _train_grounding(name, lessons, folder, out, epochs)


def _views(lessons: Lessons, folder: Path, name: str, windows: int) -> Iterator[TrainingView]:
    return training_views(folder / "images" / name, lessons.boxes(name, list(lessons.images[name])), windows)


def _centres_and_sizes(view: TrainingView) -> tuple[list[str], Floats]:
    """The view's examples, with boxes as both libraries want them: in shares of its width and height."""
    boxes = view.boxes[view.boxes.score > 0]
    shares = np.hstack([boxes.centres, boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]]) / np.tile(view.pixels.shape[1::-1], 2)
    return boxes.category.tolist(), shares


def _train_grounding(name: str, lessons: Lessons, folder: Path, out: Path, epochs: int) -> Path:
    grounding = GroundingDino(name)
    model = grounding.model.train()
    # Frozen encoders keep the open vocabulary, and halve the work.
    for encoder in (model.model.backbone, model.model.text_backbone):
        encoder.requires_grad_(False).eval()
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(weights, lr=5e-5, weight_decay=1e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    for epoch in range(1, epochs + 1):
        losses = []
        names = np.random.default_rng(epoch).permutation(list(lessons.images)).tolist()
        for image in track(names, f"Epoch {epoch} of {epochs}"):
            # An image is asked only about what was looked for in it, so an unlabelled asset is never background.
            asked = list(lessons.images[image])
            for view in _views(lessons, folder, image, windows=1):
                categories, boxes = _centres_and_sizes(view)
                labels = {
                    "class_labels": torch.tensor(list(map(asked.index, categories)), device=device()).long(),
                    "boxes": torch.tensor(boxes, device=device()).float(),
                }
                loss = model(**grounding.inputs(view.pixels, list(map(phrase_for, asked)))[0], labels=[labels]).loss
                optimiser.zero_grad()
                loss.backward()
                torch.nn.utils.clip_grad_norm_(weights, 0.1)
                optimiser.step()
                losses.append(loss.item())
        schedule.step()
        note(f"Epoch {epoch}: mean loss {np.mean(losses):.3f}")
    model.save_pretrained(out)
    grounding.processor.save_pretrained(out)
    return out


def _train_yolo(name: str, lessons: Lessons, folder: Path, out: Path, epochs: int) -> Path:
    model = load_yolo(name)
    categories = sorted({category for marks in lessons.images.values() for category in marks})
    if len(lessons.subjects()) > 1:
        note("Not every image is labelled for every category. YOLO takes an unlabelled asset for background.")
    with tempfile.TemporaryDirectory() as scratch:
        model.train(
            data=_write_yolo_set(lessons, folder, categories, Path(scratch)),
            epochs=epochs,
            imgsz=YOLO_IMAGE_PX,
            batch=8,
            device=device(),
            project=scratch,
            plots=False,
            amp=False,  # its check of mixed precision downloads a model
        )
        with replacing(out / "weights.pt") as draft:
            shutil.copyfile(model.trainer.best, draft)
    return out / "weights.pt"


def _write_yolo_set(lessons: Lessons, folder: Path, categories: list[str], root: Path) -> str:
    """Ultralytics augments for itself, so only a panorama gives more than one picture."""
    enough = len(lessons.images) >= VALIDATION_EVERY
    for place, name in enumerate(sorted(lessons.images)):
        part = root / ("val" if enough and place % VALIDATION_EVERY == 0 else "train")
        for kind in ("images", "labels"):
            (part / kind).mkdir(parents=True, exist_ok=True)
        for index, view in enumerate(_views(lessons, folder, name, windows=0)):
            Image.fromarray(view.pixels).save(part / "images" / f"{place}-{index}.jpg", quality=95)
            names, boxes = _centres_and_sizes(view)
            rows = np.column_stack([[categories.index(category) for category in names], boxes])
            np.savetxt(part / "labels" / f"{place}-{index}.txt", rows, fmt="%.6g")
    about = {"path": str(root), "train": "train", "val": "val" if enough else "train", "names": categories}
    (root / "data.yaml").write_text(json.dumps(about), encoding="utf-8")
    return str(root / "data.yaml")
