"""Tells the printed face of a plate from its back, which says nothing of its colour, type or wear."""

from collections.abc import Mapping

import cv2
import numpy as np

from wayside.core.arrays import Pixels

LEAST_SHARE = 0.5  # of the print that the best view shows


def showing_the_face(crops: Mapping[str, Pixels]) -> dict[str, Pixels]:
    """The crops of one plate, without those that are much plainer than the best."""
    prints = {name: _print(crop) for name, crop in crops.items()}
    return {name: crop for name, crop in crops.items() if prints[name] >= LEAST_SHARE * max(prints.values())}


def _print(crop: Pixels) -> float:
    """The colour and contrast in the middle of a crop, where there is only plate."""
    middle = cv2.cvtColor(cv2.resize(crop, (48, 48), interpolation=cv2.INTER_AREA)[16:32, 16:32], cv2.COLOR_RGB2LAB)
    lightness, chroma = middle[..., 0], np.linalg.norm(middle[..., 1:] - 128.0, axis=2)
    return float(lightness.std() + chroma.mean())
