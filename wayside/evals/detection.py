"""Scores a detector on COCO files or on WHU-Infra3D, with that dataset's two protocols."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wayside.core.detections import Detections
from wayside.core.errors import WaysideError
from wayside.core.progress import note, track
from wayside.core.settings import Settings
from wayside.evals.detection_protocol import Protocol
from wayside.evals.detection_scores import Attempt, Rows, mean_row, picture_errors, score_boxes
from wayside.evals.reporting import Report, save
from wayside.knowledge_base.schema import load_schema
from wayside.survey.whu import whu_cities
from wayside.survey.whu_labels import whu_coco
from wayside.tools.detect.boxes import in_frame
from wayside.tools.detect.coco import BoxLabels, read_coco
from wayside.tools.detect.frames import detect_image
from wayside.tools.detect.loading import Family, family_of, load_detector
from wayside.training.detector import train_detector
from wayside.training.detector_head import teach

CORE_SET, BASE_SET = "coco_core.json", "coco_base.json"


def evaluate_detection(
    sources: Sequence[Path],
    settings: Settings | None = None,
    *,
    split: str | None = None,
    protocol: Protocol | None = None,
    out: Path | None = None,
) -> Report:
    """A source is a COCO file, a folder with `annotations.json`, or WHU-Infra3D or one of its cities.

    Without a protocol the detector is scored as it is. With one, it is first taught from the cities' base sets.
    """
    settings = settings or Settings()
    schema = load_schema(settings.kb)
    files = [file for source in sources for file in _coco_files(source)]
    tests = [read_coco(file, schema, split) for file in files]
    if protocol is None:
        attempts = _attempt(tests, settings)
    else:
        attempts = _follow(protocol, tests, [read_coco(_base_set(file), schema) for file in files], settings)
    report = Report(
        title="Detection",
        rows=_by_city(attempts) if protocol is Protocol.LEAVE_ONE_CITY_OUT else score_boxes(attempts),
        details={
            "detector": settings.model("detector"),
            "kb": str(settings.kb) if settings.kb else None,
            "protocol": protocol,
            "split": split,
            "images": {str(labels.source): len(labels.images) for labels in tests},
        },
        notes=["ap is COCO's mean over IoU 0.5 to 0.95. Each set is scored only on the categories that it labels."],
    )
    if out:
        save(report, out)
        picture_errors(attempts, out / "worst.png")
    return report


def _coco_files(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    if (source / "annotations.json").exists():
        return [source / "annotations.json"]
    files = [file for city in whu_cities(source) for file, _ in whu_coco(city) if file.name == CORE_SET]
    if not files:
        raise WaysideError(f"{source}: holds no annotations.json or CoreSet/{CORE_SET}. Give a COCO file.")
    return files


def _base_set(core_set: Path) -> Path:
    files = [file for file, _ in whu_coco(core_set.parent) if file.name == BASE_SET]
    if not files:
        raise WaysideError(f"{core_set}: its city has no BaseSet/{BASE_SET} to teach from. Add it, or drop --protocol.")
    return files[0]


def _attempt(tests: Sequence[BoxLabels], settings: Settings) -> list[Attempt]:
    detector, attempts = load_detector(settings), []
    for labels in tests:
        parts, panorama = [], True if labels.source.name == CORE_SET else None
        for frame in track(range(len(labels.images)), f"Detecting in {labels.source.parent.name}"):
            boxes = detect_image(detector, labels.read_image(frame), panorama)
            parts.append(in_frame(boxes, frame))
        attempts.append(Attempt(labels, Detections.join(parts)))
    return attempts


def _follow(protocol: Protocol, cores: list[BoxLabels], bases: list[BoxLabels], settings: Settings) -> list[Attempt]:
    if protocol is Protocol.IN_DOMAIN:
        return _teach_and_attempt(bases, cores, settings)
    if len(cores) < 2:
        raise WaysideError(f"{cores[0].source}: one city cannot be left out of one. Give the dataset's own folder.")
    return [
        _teach_and_attempt(bases[:place] + bases[place + 1 :], [core], settings)[0] for place, core in enumerate(cores)
    ]


def _teach_and_attempt(lessons: list[BoxLabels], tests: list[BoxLabels], settings: Settings) -> list[Attempt]:
    """Teaches a fresh knowledge base, so that nothing taught before can hold the test images."""
    with tempfile.TemporaryDirectory() as scratch:
        kb = Path(scratch)
        if settings.kb and (settings.kb / "schema.toml").exists():
            shutil.copy(settings.kb / "schema.toml", kb)
        settings = replace(settings, kb=kb)
        note(teach(lessons, kb, settings))
        if family_of(settings.model("detector")) is not Family.DETR:
            settings = replace(settings, detector_model=str(train_detector(kb, kb / "tuned", settings)))
        return _attempt(tests, settings)


def _by_city(attempts: Sequence[Attempt]) -> Rows:
    cities = {attempt.labels.source.resolve().parents[1].name: score_boxes([attempt]) for attempt in attempts}
    rows = {f"{city} {name}": row for city, table in cities.items() for name, row in table.items()}
    return rows | {"all": mean_row([table["all"] for table in cities.values()])}
