"""Proposes sign plates by what they are designed to have: a strong colour and a regular outline."""

from collections.abc import Iterator

import cv2
import numpy as np

from wayside.core.arrays import Floats, Ints, Pixels

SIDE_PX = (12, 500)
LEAST_ASPECT, MOST_ASPECT = 0.35, 1.5  # of width to height; a plate seen aslant is narrow
MOST_OBLONG = 5.0
DISC = 1 / (16 * np.pi**2)  # the determinant of an ellipse's second moments, over its area to the fourth
SATURATIONS = (0.08, 0.16, 0.28)
GREYS = (110, 160, 215)
DARK = 40  # added to brightness, so that noise in shadows has no colour
RIMS = {"round": 1.35, "triangle": 1.55, "square": 1.2}  # a plate's size, over that of the field inside its red rim


def find_plates(image: Pixels) -> tuple[Floats, Floats]:
    """Boxes, and how promising each is from 0 to 1."""
    red, green, blue = cv2.split(image)
    brightness = cv2.add(cv2.max(cv2.max(red, green), blue), DARK, dtype=cv2.CV_32F)
    colours = {
        "red": cv2.subtract(red, cv2.max(green, blue)),
        "blue": cv2.subtract(blue, cv2.max(red, green)),
        "yellow": cv2.subtract(cv2.min(red, green), cv2.add(blue, cv2.absdiff(red, green) // 2)),
        "green": cv2.subtract(green, red),
    }
    found = [
        plate
        for name, excess in colours.items()
        for saturation in [cv2.divide(excess, brightness, dtype=cv2.CV_32F)]
        for level in SATURATIONS
        for plate in _regular(saturation > level, name)
    ]
    # The back of a plate has no colour, but nothing else in a street is so exactly round or triangular.
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    found += [plate for level in GREYS for plate in _regular(grey > level, "grey")]
    table = np.array(found).reshape(-1, 5)
    return table[:, :4], table[:, 4]


def _regular(mask: np.ndarray, colour: str) -> Iterator[tuple[float, ...]]:
    outlines, family = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for row, outline in enumerate(outlines):
        left, top, width, height = cv2.boundingRect(outline)
        if min(width, height) < SIDE_PX[0] or max(width, height) > SIDE_PX[1]:
            continue
        is_hole, (shape, fit) = family[0, row, 3] >= 0, _shape(outline)
        oblong = shape == "square" and colour in ("blue", "green")
        if fit <= 0 or not LEAST_ASPECT <= width / height <= (MOST_OBLONG if oblong else MOST_ASPECT):
            continue
        if (colour == "grey" and shape == "square") or (is_hole and colour not in ("red", "grey")):
            continue  # windows, and the lettering on a plate
        half = np.array([width, height]) / 2 * (RIMS[shape] if is_hole and colour == "red" else 1.05)
        middle = np.array([left + width / 2, top + height / 2])
        if shape == "triangle":  # a rim grows a triangle about its centroid
            moments = cv2.moments(outline)
            middle[1] += (middle[1] - moments["m01"] / moments["m00"]) * (2 * half[1] / height - 1)
        rarity = (0.6 if shape == "square" else 1) * (0.7 if colour == "grey" else 1)
        yield *(middle - half), *(middle + half), (0.5 + fit / 2) * rarity * np.tanh(height / 30)


def _shape(outline: Ints) -> tuple[str, float]:
    """The nearest of the plates' shapes, and its fit: 1 if exact, and 0 or less if too poor."""
    hull = cv2.convexHull(outline)
    moments = cv2.moments(hull)
    area = moments["m00"]
    if cv2.contourArea(outline) <= 0.82 * area:
        return "round", 0
    roundness = DISC * area**4 / (moments["mu20"] * moments["mu02"] - moments["mu11"] ** 2)
    fits = {
        "round": (roundness - 0.985) / 0.015,
        "triangle": (area / cv2.minEnclosingTriangle(hull.astype(np.float32))[0] - 0.82) / 0.18,
        "square": (area / np.prod(cv2.minAreaRect(hull)[1]) - 0.9) / 0.1,
    }
    best = max(fits, key=fits.__getitem__)
    return best, float(min(fits[best], 1))
