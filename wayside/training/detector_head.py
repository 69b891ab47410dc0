"""Teaches the `lite` detector from a COCO file, in minutes on a CPU."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from torch.nn.functional import binary_cross_entropy_with_logits

from wayside.core.progress import track
from wayside.core.settings import Settings
from wayside.knowledge_base.schema import load_schema
from wayside.models.detect_detr import Detr, load_detr
from wayside.models.detect_head import VERSION, BoxHead, TapNet
from wayside.models.runtime import precision
from wayside.tools.detect.coco import BoxLabels, read_coco
from wayside.tools.detect.loading import Family, family_of, head_files, taught_folder
from wayside.training.detector_lessons import Lessons, training_views
from wayside.training.detector_samples import Sampler, Samples

MOST_IMAGES, MOST_EXAMPLES = 300, 3000  # for one head, which bounds the time and the memory
WANTED_WINDOWS, MOST_WINDOWS_PER_IMAGE = 200, 6
MINING_SHARES = (0.25, 0.6)  # of the images, after which the head is fitted so that it can pick its own mistakes
EPOCHS, MINING_EPOCHS = 7, 2
BATCH = 256


def learn_boxes(coco_path: Path, kb: Path, split: str | None, settings: Settings) -> str:
    """Returns a sentence for the user."""
    return teach([read_coco(coco_path, load_schema(kb), split)], kb, settings)


def teach(sets: Sequence[BoxLabels], kb: Path, settings: Settings) -> str:
    """Keeps the images and boxes in the knowledge base, and refits the heads whose examples changed."""
    detector = settings.model("detector")
    family = family_of(detector)
    folder = taught_folder(kb)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        lessons = Lessons.read(folder)
        count = sum(lessons.add(labels, folder) for labels in sets)
        categories = sorted({category for labels in sets for category in labels.categories})
        what = f"{', '.join(categories)} from {count} images"
        if family is not Family.DETR:
            return f"Kept {what}. Run `wayside train detector` to fine-tune {detector} on them."
        fitted = _update_heads(lessons, kb, detector)
    return f"Taught the detector {what}." if fitted else f"The detector already knows {what}."


def _update_heads(lessons: Lessons, kb: Path, detector: str) -> int:
    """A head's file is named by all that it was fitted to. Returns how many were fitted."""
    folder = taught_folder(kb)
    current, fitted = set(), 0
    for categories, names in lessons.subjects().items():
        marks = [
            (name, category, lessons.images[name][category].model_dump()) for name in names for category in categories
        ]
        path = folder / f"{hashlib.sha256(repr((VERSION, detector, marks)).encode()).hexdigest()[:16]}.safetensors"
        current.add(path)
        if not path.exists():
            fit_head(load_detr(detector), lessons, folder, categories, names).save(path)
            fitted += 1
    for stale in set(head_files(kb)) - current:
        stale.unlink()
    return fitted


def fit_head(detr: Detr, lessons: Lessons, folder: Path, categories: Sequence[str], names: Sequence[str]) -> BoxHead:
    names = _richest(lessons, categories, names)
    windows = int(np.clip(round(WANTED_WINDOWS / len(names)), 1, MOST_WINDOWS_PER_IMAGE))
    examples_per_view = MOST_EXAMPLES // (len(names) * (1 + windows))
    pauses = {round(share * len(names)) for share in MINING_SHARES}
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    head = BoxHead(detr.name, categories, detr.channels)
    cells, boxes, fitted = [], [], False
    for done, name in enumerate(track(names, f"Learning {', '.join(categories)}"), start=1):
        for view in training_views(folder / "images" / name, lessons.boxes(name, categories), windows):
            sampler = Sampler(detr.see(view.pixels), view.boxes, head, fitted, examples_per_view, random)
            cells.append(sampler.cells())
            boxes.append(sampler.boxes())
        if done in pauses or done == len(names):
            cells, boxes, fitted = [Samples.join(cells)], [Samples.join(boxes)], True
            _fit(head.cells, cells[0], EPOCHS if done == len(names) else MINING_EPOCHS)
    _fit(head.boxes, boxes[0], EPOCHS)
    return head


def _richest(lessons: Lessons, categories: Sequence[str], names: Sequence[str]) -> list[str]:
    """Of too many images, those that hold the rarest categories."""
    holds = np.array([[bool(lessons.images[name][category].boxes) for category in categories] for name in names])
    worth = (holds / holds.sum(axis=0)).sum(axis=1)
    return [names[row] for row in np.sort(np.argsort(-worth, kind="stable")[:MOST_IMAGES])]


def _fit(net: TapNet, samples: Samples, epochs: int) -> None:
    count, categories = samples.targets.shape
    if not count:
        return
    steps = epochs * max(count // BATCH, 4)
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=steps, pct_start=0.15)
    net.train()
    for rows in torch.randint(count, (steps, BATCH), device=samples.targets.device):
        outputs = net([level.index_select(0, rows).to(precision()) for level in samples.features])
        targets = samples.targets[rows]
        loss = binary_cross_entropy_with_logits(outputs[:, :categories], targets, reduction="sum")
        loss += samples.pull[rows] @ (outputs[:, categories:] - samples.corrections[rows]).abs().sum(dim=1)
        optimiser.zero_grad()
        (loss / BATCH).backward()
        optimiser.step()
        schedule.step()
    net.eval()
