"""Digests of a survey's content. They ignore its name, its path and its files' times."""

import hashlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from wayside.survey.orthophoto import orthophoto_files
from wayside.survey.survey import Survey


@dataclass(frozen=True)
class Fingerprint:
    poses: str  # with the cameras, the coordinate system and the stated accuracy
    images: str
    clouds: str
    detections: str
    whole: str  # all of those, the date and any orthophoto


def fingerprint(survey: Survey) -> Fingerprint:
    """Reads every image and cloud file once."""
    poses = _digest(
        survey.images,
        [camera.model_dump_json() for camera in survey.cameras],
        (survey.crs.own, survey.position_sigma_m, survey.angle_sigma_deg),
        survey.camera_index.astype(np.int64),
        survey.station.astype(np.int64),
        # In whole steps, so that the last bit of another machine's sine does not make another survey.
        np.rint(np.vstack([survey.origin, survey.positions]) * 1e4 + 0.25).astype(np.int64),
        np.rint(survey.world_from_camera * 1e6 + 0.25).astype(np.int64),
    )
    folder, boxes = survey.image_folder, survey.detections
    images = _digest_files(folder / name for name in survey.images) if folder else _digest()
    clouds = _digest(_digest_files(survey.cloud_files), survey.manifest.clouds.model_dump(exclude_defaults=True))
    detections = _digest() if boxes is None else _digest(boxes.frame, boxes.category.tolist(), boxes.xyxy, boxes.score)
    above = [_digest_files(sheets)] if (sheets := orthophoto_files(survey.folder)) else []
    whole = _digest(poses, images, clouds, detections, str(survey.date), *above)
    return Fingerprint(poses, images, clouds, detections, whole)


def _digest(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode()).digest())
    return digest.hexdigest()[:32]


def _digest_files(paths: Iterable[Path]) -> str:
    digest, waiting = hashlib.sha256(), iter(paths)
    with ThreadPoolExecutor(4) as pool:
        while batch := list(islice(waiting, 256)):
            digest.update(b"".join(pool.map(_digest_file, batch)))
    return digest.hexdigest()[:32]


def _digest_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return bytes(32)  # a frame without its image is skipped, and the survey changes when the image is restored
