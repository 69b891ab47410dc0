"""The checks that need only the list of frames: images, duplicates, gaps and units."""

import filecmp
from collections import defaultdict

import numpy as np
import pandas as pd

from wayside.core.arrays import Ints
from wayside.core.errors import UnreadableImage
from wayside.survey.coordinates import METRES_IN, Placement, lies_in
from wayside.survey.survey import Survey
from wayside.tools.check.findings import Finding
from wayside.tools.check.guesses import Guess

_SAMPLED_IMAGES = 3  # of each camera
_GAP_M, _GAP_STEPS = 100.0, 10
_FASTEST_M_PER_S = 45.0


def route(survey: Survey) -> Ints:
    """One frame of each station, in the order of the drive."""
    return np.unique(survey.station, return_index=True)[1]


def check_images(survey: Survey) -> Finding:
    if (folder := survey.image_folder) is None:
        return Finding(check="images", level="untested", message="The survey has no images.")
    present = np.flatnonzero([(folder / name).is_file() for name in survey.images])
    faults = [
        _first_fault(survey, present[survey.camera_index[present] == camera]) for camera in range(len(survey.cameras))
    ]
    if fault := next(filter(None, faults), None):
        lost = all(faults[camera] for camera in survey.camera_index[present])
        return Finding(check="images", level="stop" if lost and survey.detections is None else "warning", message=fault)
    if missing := len(survey) - len(present):
        first = survey.images[np.setdiff1d(np.arange(len(survey)), present)[0]]
        message = f"{missing} of {len(survey)} images are missing (the first is {first}). Restore them."
        return Finding(check="images", level="warning", message=message)
    return Finding(check="images", level="ok", message=f"All {len(survey)} images are there.")


def _first_fault(survey: Survey, frames: Ints) -> str | None:
    """Why a camera's images cannot be used, if none of a few can."""
    fault = None
    for frame in frames[:: len(frames) // _SAMPLED_IMAGES + 1]:
        try:
            survey.read_image(frame)
        except UnreadableImage as error:
            fault = fault or str(error)
        else:
            return None
    return fault


def check_duplicates(survey: Survey) -> Finding:
    poses = np.column_stack([survey.camera_index, survey.positions, survey.world_from_camera.reshape(-1, 9)])
    repeated = np.flatnonzero(pd.DataFrame(poses).duplicated())
    if len(survey) > 2 and len(repeated) == len(survey) - len(np.unique(survey.camera_index)) > 0:
        message = "Every frame of a camera has the same pose. Export the poses again."
        return Finding(check="duplicates", level="stop", message=message)
    if copies := _copied_images(survey):
        message = (
            f"{len(copies)} images are copies of others with another pose ({copies[0][1]} of {copies[0][0]}). "
            "Remove their rows."
        )
        return Finding(check="duplicates", level="warning", message=message)
    if len(repeated):
        message = (
            f"{len(repeated)} frames repeat an earlier pose exactly (the first is {survey.images[repeated[0]]}). "
            "Unless the vehicle stood still, remove their rows."
        )
        return Finding(check="duplicates", level="warning", message=message)
    return Finding(check="duplicates", level="ok", message="No frame repeats another.")


def _copied_images(survey: Survey) -> list[tuple[str, str]]:
    if (folder := survey.image_folder) is None:
        return []
    alike = defaultdict(list)
    for name in survey.images:
        try:
            with (folder / name).open("rb") as file:
                size = file.seek(0, 2)
                file.seek(size // 2)
                alike[size, hash(file.read(256))].append(name)
        except OSError:
            continue  # check_images counts it
    pairs = [(first, name) for first, *others in alike.values() for name in others]
    return [(first, name) for first, name in pairs if filecmp.cmp(folder / first, folder / name, shallow=False)]


def check_gaps(survey: Survey) -> Finding:
    frames = np.lexsort([survey.station, survey.camera_index])
    same_camera = np.diff(survey.camera_index[frames]) == 0
    steps_m = np.linalg.norm(np.diff(survey.positions[frames], axis=0), axis=1)[same_camera]
    if not len(steps_m):
        return Finding(check="gaps", level="untested", message="There is only one station.")
    if len(gaps := np.flatnonzero(steps_m > max(_GAP_M, _GAP_STEPS * np.median(steps_m)))):
        longest = steps_m.argmax()
        message = (
            f"The route has {len(gaps)} gaps; the longest is {steps_m[longest]:,.0f} m, before "
            f"{survey.images[frames[1:][same_camera][longest]]}. Unless a new run starts there, check that pose."
        )
        return Finding(check="gaps", level="warning", message=message)
    message = f"Stations are {np.median(steps_m):.1f} m apart, and {steps_m.max():.1f} m at most."
    return Finding(check="gaps", level="ok", message=message)


def check_units(survey: Survey) -> Finding:
    frames = route(survey)
    path = survey.positions[frames]
    steps_m = np.linalg.norm(np.diff(path[:, :2], axis=0), axis=1)
    own = survey.crs.to_own(survey.origin + np.median(path, axis=0))
    if survey.crs.own is None and len(steps_m) and 0 < np.median(steps_m) < 0.002 and 1 < abs(own[:2]).max() <= 180:
        message = f'The positions look like degrees ({own[0]:.5f}, {own[1]:.5f}). Set crs = "EPSG:4326" in survey.toml.'
        return Finding(check="units", level="stop", message=message)
    if survey.crs.own and not lies_in(survey.crs.own, own):
        outside = f"The poses ({own[0]:.0f}, {own[1]:.0f}) lie outside the region that their crs was made for"
        if lies_in(survey.crs.own, own[[1, 0, 2]]):
            swap = Guess(poses=Placement(swap_xy=True))
            message = f"{outside}: {swap.faults()[0]}."
            return Finding(check="units", level="stop", message=message, correction=swap.changes(survey))
        return Finding(check="units", level="warning", message=f"{outside}. Check the crs and its unit.")
    if survey.times_s is not None and (timed := np.diff(survey.times_s[frames]) > 0).any():
        speed = np.median(steps_m[timed] / np.diff(survey.times_s[frames])[timed])
        if _FASTEST_M_PER_S < speed < _FASTEST_M_PER_S / METRES_IN["ft"]:
            message = (
                f'The vehicle goes at {speed * 3.6:.0f} km/h. If the poses are in feet, set unit = "ft" under [poses].'
            )
            return Finding(check="units", level="warning", message=message)
    return Finding(check="units", level="ok", message="The positions suit their coordinate system.")
