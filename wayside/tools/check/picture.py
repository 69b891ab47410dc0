"""Draws the cloud over a frame, where a wrong pose shows at a glance."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from wayside.core.arrays import Floats, Pixels
from wayside.core.errors import UnreadableImage, WaysideError
from wayside.core.files import replacing
from wayside.survey.survey import Survey
from wayside.survey.tiles import Cloud

_REACH_M = 40.0
_WIDEST_PIXELS = 2048
_SPACING_PIXELS = 3


def write_picture(survey: Survey, cloud: Cloud, path: Path, image: str | None = None) -> Path | None:
    """Draws over the named image, or over one from the middle of the drive. None if no image can be read."""
    if path.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise WaysideError(f"{path}: is not a picture's name. End it in .jpg or .png.")
    if image is not None and image not in survey.frame_of:
        raise WaysideError(
            f"{survey.folder}: has no frame named {image}. Name one as the poses do: {survey.images[0]}."
        )
    middle_first = np.lexsort([abs(survey.station - np.median(survey.station)), survey.camera_index])
    for frame in middle_first[:20] if image is None else [survey.frame_of[image]]:
        try:
            pixels = _with_points(survey, frame, cloud.around(survey.positions[frame], _REACH_M).xyz)
        except UnreadableImage:
            if image is not None:
                raise
            continue
        with replacing(path) as draft:
            Image.fromarray(pixels).save(draft, quality=90)
        return path
    return None


def _with_points(survey: Survey, frame: int, xyz: Floats) -> Pixels:
    """The nearest point in each small square, from red beside the camera to blue at 40 m."""
    image = survey.read_image(frame)
    scale = min(1, _WIDEST_PIXELS / image.shape[1])
    image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    height, width = image.shape[:2]
    pixels, range_m = survey.project(frame, xyz) * scale, np.linalg.norm(xyz - survey.positions[frame], axis=1)
    shown = np.flatnonzero(((pixels >= 0) & (pixels < (width - 1, height - 1))).all(axis=1) & (range_m < _REACH_M))
    shown = shown[range_m[shown].argsort()]
    squares = (pixels[shown] // _SPACING_PIXELS).astype(int)
    shown = shown[np.unique(squares[:, 1] * width + squares[:, 0], return_index=True)[1]]
    palette = cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_TURBO).reshape(-1, 3)
    colours = palette[(240 - 220 * range_m[shown] / _REACH_M).astype(int), ::-1]
    x, y = pixels[shown].astype(int).T
    for right, down in ((0, 0), (1, 0), (0, 1), (1, 1)):
        image[y + down, x + right] = 0.3 * image[y + down, x + right] + 0.7 * colours
    return image
