"""What is painted on sign plates and shown in signal lenses."""

from functools import cache

import numpy as np
import shapely
from PIL import ImageDraw

from wayside.core.arrays import Floats, Pixels
from wayside.simulation.figures.mesh import Colour, polygon
from wayside.simulation.figures.textures import SIDE_PX, as_pixels, canvas, corroded, letter, noise
from wayside.simulation.signs import FACES

WHITE, BLACK = (244, 244, 240), (22, 22, 24)
INKS = {"red": (204, 26, 34), "blue": (14, 76, 172), "yellow": (248, 196, 14), "green": (8, 112, 68), "white": WHITE}
LIGHTS = {"red": (255, 44, 30), "yellow": (255, 184, 24), "green": (30, 240, 150)}
_CORNERS = {"circle": (32, 0), "triangle": (3, 90), "square": (4, 45), "octagon": (8, 22.5), "diamond": (4, 0)}


def plate_outline(face: str, width: float, height: float) -> Floats:
    """About the plate's centre, with the second axis up."""
    sides, start_deg = _CORNERS[FACES[face].shape]
    sharp = shapely.Polygon(polygon(sides, width, height, start_deg))
    rounded = shapely.get_coordinates(sharp.buffer(-0.03 * width).buffer(0.03 * width, quad_segs=2))[:-1]
    return ((rounded - rounded.min(axis=0)) / np.ptp(rounded, axis=0) - 0.5) * (width, height)


def _walker(draw: ImageDraw.ImageDraw, centre: float, height: float, colour: Colour, stride: float = 1) -> None:
    limbs = [
        [(0, -0.25), (0, 0.08)],
        [(-0.2, 0.48), (-0.13, 0.25), (0, 0.05), (0.1, 0.28), (0.24, 0.46)],
        [(-0.22, 0.02), (-0.12, -0.1), (0, -0.24), (0.15, -0.13), (0.19, 0.04)],
    ]
    ink = tuple(map(int, colour))
    for limb, thickness in zip(limbs, (0.17, 0.1, 0.07), strict=True):
        points = centre + height * np.array(limb) * (stride, 1)
        draw.line(points.ravel().tolist(), ink, round(thickness * height), "curve")
    draw.circle((centre, centre - 0.41 * height), 0.085 * height, ink)


@cache
def sign_face(name: str, faded: bool = False, damaged: bool = False) -> Pixels:
    face = FACES[name]
    width, height = 512, round(512 * face.aspect)
    paint = INKS[face.color]
    ink = BLACK if face.color in ("yellow", "white") else WHITE
    bands = [(0.0, paint), (0.022, ink), (0.046, paint)]  # each by its inset from the edge
    if face.color == "red" and name not in ("stop", "no_entry"):
        ink, bands = BLACK, [(0.0, paint), (0.1 if face.shape == "circle" else 0.085, WHITE)]
    image, draw = canvas(paint, (width, height))
    shape = shapely.Polygon(plate_outline(name, width, height) * (1, -1) + (width / 2, height / 2))
    for inset, colour in bands:
        draw.polygon(shapely.get_coordinates(shape.buffer(-inset * width)).ravel().tolist(), colour)

    narrow = len(face.legend) == 1
    boxes = {
        "octagon": (0.12, 0.33, 0.88, 0.67),
        "triangle": (0.46, 0.38, 0.54, 0.82) if face.legend == "!" else (0.35, 0.48, 0.65, 0.84),
        "diamond": (0.35, 0.28, 0.68, 0.72),
        "circle": (0.32, 0.26, 0.7, 0.74) if face.legend == "P" else (0.24, 0.3, 0.76, 0.7),
        "square": (0.27, 0.17, 0.73, 0.83) if narrow else (0.13, 0.17, 0.87, 0.83),
    }
    if face.legend:
        arrow = {"⬆": (0.31, 0.16, 0.69, 0.84), "⬅": (0.16, 0.31, 0.84, 0.69), "⬊": (0.26, 0.26, 0.74, 0.74)}
        letter(image, face.legend, arrow.get(face.legend, boxes[face.shape]), ink)
    if name == "no_entry":
        draw.rectangle([70, 208, 442, 304], WHITE)
    elif name == "no_parking":
        draw.line([100, 100, 412, 412], paint, 46)
    elif name == "crossing":
        _walker(draw, 256, 290, BLACK)

    picture = np.asarray(image.resize((SIDE_PX, SIDE_PX))) * (0.98 + 0.012 * noise(9, 0.6))
    if faded:
        bleach = (0.62 + 0.08 * noise(10, 0.5)).clip(0, 0.9)
        picture = picture * (1 - bleach) + np.array((214, 208, 196)) * bleach
    return corroded(picture, -0.45, seed=len(name)) if damaged else as_pixels(picture)


@cache
def lens(colour: str, lit: bool, shows: str = "disc") -> Pixels:
    """`shows` is "disc", "walker" or the digits of a countdown."""
    light = np.array(LIGHTS[colour]) * (1 if lit else 0.16) + (0 if lit else 14)
    if shows == "disc":
        radius = np.hypot(*(np.mgrid[:SIDE_PX, :SIDE_PX] / 127.5 - 1))[..., None]
        return as_pixels(light * (1.1 - 0.35 * radius**2) + (110 if lit else 10) * np.exp(-((radius / 0.5) ** 2)))
    image, draw = canvas((14, 14, 14))
    if shows == "walker":
        _walker(draw, 128, 205, tuple(light), 1 if colour == "green" else 0.5)
    else:
        letter(image, shows, (0.18, 0.24, 0.82, 0.76), tuple(light))
    return np.asarray(image)
