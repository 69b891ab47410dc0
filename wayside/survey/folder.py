"""Reads a survey folder: the plain layout, a vendor's pose table with its images, or bare geotagged photos."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from wayside.core.errors import WaysideError
from wayside.survey.assembly import assemble, has_only_zero_headings
from wayside.survey.boxes import DETECTIONS, read_boxes
from wayside.survey.clouds import CLOUD_SUFFIXES
from wayside.survey.frames import Frames
from wayside.survey.manifest import MANIFEST, Manifest
from wayside.survey.names import IMAGE_SUFFIXES, list_files
from wayside.survey.orthophoto import orthophoto_files
from wayside.survey.photos import read_photos
from wayside.survey.pose_table import POSES, find_pose_table, read_pose_table
from wayside.survey.survey import Survey
from wayside.survey.ties import clearly_more, find_ties


def read_folder(folder: Path, manifest: Manifest) -> Survey:
    plain = bool(manifest.cameras) and (folder / POSES).exists()
    image_folder = folder / "images" if plain or (folder / "images").is_dir() else folder
    sheets = {path.relative_to(folder).as_posix() for path in orthophoto_files(folder)}
    images = [name for name in list_files(image_folder, IMAGE_SUFFIXES) if name not in sheets]
    frames = _read_frames(folder, manifest, image_folder, images)

    cloud_folder = folder / "clouds" if plain or (folder / "clouds").is_dir() else folder
    cloud_files = tuple(cloud_folder / name for name in list_files(cloud_folder, CLOUD_SUFFIXES))
    if not cloud_files and any((folder / "clouds").glob("[!.]*")):
        frames.notes.append(f"{cloud_folder}: holds no LAS, LAZ, PLY or PCD file. Convert its clouds to one of those.")
    if not (images or cloud_files or (folder / DETECTIONS).exists()):
        raise WaysideError(f"{folder}: has poses but nothing to inventory. Add images/, clouds/ or {DETECTIONS}.")

    survey = assemble(folder, manifest, frames)
    detections, notes = read_boxes(folder / DETECTIONS, survey) if (folder / DETECTIONS).exists() else (None, [])
    if has_only_zero_headings(frames) and manifest.poses.headings is None:
        literal = manifest.model_copy(update={"poses": manifest.poses.model_copy(update={"headings": "written"})})
        survey = _better_supported(replace(survey, detections=detections), assemble(folder, literal, frames))
    return replace(survey, cloud_files=cloud_files, detections=detections, notes=(*survey.notes, *notes))


def _better_supported(by_track: Survey, as_written: Survey) -> Survey:
    """Headings that are all 0 are unknown, unless the rays show panoramas that were really turned to face north."""
    if (ties := find_ties(by_track)) is None:
        return by_track
    tracked, written = (
        ties.support(survey.positions[ties.frames], survey.world_from_camera[ties.frames])
        for survey in (by_track, as_written)
    )
    return as_written if clearly_more(written, tracked, 1.5) else by_track


def _read_frames(folder: Path, manifest: Manifest, image_folder: Path, images: list[str]) -> Frames:
    table, notes = find_pose_table(folder, images, manifest.poses)
    if table:
        frames = Frames(table, *read_pose_table(table, manifest.poses))
    elif images:
        frames = Frames(folder, pd.DataFrame({"image": images}), notes)
    else:
        raise WaysideError(f"{folder}: holds no {POSES} and no photos. Give the folder that holds the survey.")
    frames.image_folder = image_folder if images else None
    frames.name_images(images)
    if not (images or manifest.cameras):
        raise WaysideError(f"{folder / MANIFEST}: describes no camera, or is absent. Add a [cameras.NAME] table to it.")
    if images:
        frames.count_missing_images(images)
    if images and not (manifest.cameras and {"x", "latitude"} & set(frames.poses)):
        read_photos(frames, image_folder, with_cameras=not manifest.cameras)
    if manifest.cameras:
        frames.assign_cameras(manifest.cameras)
    return frames
