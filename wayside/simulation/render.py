"""Pictures of a scene. Rays go where there is detail: a coarse picture is refined along its edges."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from wayside.core.arrays import Floats, Pixels
from wayside.simulation.figures.textures import SIDE_PX, noise
from wayside.simulation.scene import RAYS_AT_ONCE, Scene
from wayside.survey.survey import Survey

COARSEST_PX = 4
_EDGE_CONTRAST = {2: 13, 1: 18}  # grey levels between neighbours that earn a finer step
_JAGGED_CONTRAST = 22
_SUBPIXELS = np.array([(0.375, 0.125), (0.875, 0.375), (0.625, 0.875), (0.125, 0.625)])
_SKYLIGHT, _SUNLIGHT, _HAZE, _ZENITH = np.array(
    [(0.96, 0.99, 1.05), (0.46, 0.43, 0.36), (206, 218, 230), (104, 150, 214)], np.float32
)[..., None]


@dataclass(frozen=True)
class Viewpoint:
    width: int  # both are multiples of COARSEST_PX
    height: int
    rays: Callable[[Floats], tuple[Floats, Floats]]  # the origins and directions for pixels (n, 2)
    pixels_per_radian: float

    @classmethod
    def of_frame(cls, survey: Survey, frame: int) -> "Viewpoint":
        camera, position, rotation = survey.camera(frame), survey.positions[frame], survey.world_from_camera[frame]
        return cls(
            camera.width,
            camera.height,
            lambda pixels: (position, camera.rays(pixels) @ rotation.T),
            camera.pixels_per_radian,
        )


def sun_direction(random: np.random.Generator) -> Floats:
    bearing, elevation = random.uniform(0, 2 * np.pi), np.radians(random.uniform(48, 64))
    return np.array(
        [np.sin(bearing) * np.cos(elevation), np.cos(bearing) * np.cos(elevation), np.sin(elevation)], np.float32
    )


def render(scene: Scene, view: Viewpoint, sun: Floats, smooth_xyxy: Floats) -> Pixels:
    """Edges inside the boxes `smooth_xyxy` get four rays a pixel."""
    shade = partial(_shade_pixels, scene, view, sun)
    rows, columns = np.mgrid[: view.height // COARSEST_PX, : view.width // COARSEST_PX]
    # Alternate rows are staggered, so that a thin post cannot fall between two columns of rays.
    staggered = np.stack([columns + 0.25 + rows % 2 / 2, rows + 0.5], axis=2).reshape(-1, 2)
    image = shade(staggered * COARSEST_PX, COARSEST_PX).reshape(*rows.shape, 3)
    for step_px, contrast in _EDGE_CONTRAST.items():
        edges = cv2.resize(_edges(image, contrast), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
        image = cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_LINEAR)
        pixels = _marked(edges)
        image[pixels[:, 1], pixels[:, 0]] = shade((pixels + 0.5) * step_px, step_px)

    boxed = np.zeros(image.shape[:2], np.uint8)
    for x1, y1, x2, y2 in smooth_xyxy.astype(int):
        boxed[max(y1 - 2, 0) : y2 + 3, np.arange(x1 - 2, x2 + 3) % view.width] = 1
    pixels = _marked(boxed & _edges(image, _JAGGED_CONTRAST))
    samples = shade((pixels[:, None] + _SUBPIXELS).reshape(-1, 2), 1)
    image[pixels[:, 1], pixels[:, 0]] = samples.reshape(-1, len(_SUBPIXELS), 3).mean(axis=1)
    return _through_lens(image)


def every_pixel(scene: Scene, view: Viewpoint, sun: Floats) -> Pixels:
    """The plain way, one ray a pixel: the reference for `render`'s speed and faithfulness."""
    pixels = _marked(np.ones((view.height, view.width), np.uint8)) + 0.5
    return _through_lens(_shade_pixels(scene, view, sun, pixels, 1).reshape(view.height, view.width, 3))


def _through_lens(image: Pixels) -> Pixels:
    return cv2.GaussianBlur(image, (3, 3), 0.55)


def _shade_pixels(scene: Scene, view: Viewpoint, sun: Floats, pixels: Floats, step_px: float) -> Pixels:
    colours = np.empty((len(pixels), 3), np.uint8)
    for start in range(0, len(pixels), RAYS_AT_ONCE):
        rows = slice(start, start + RAYS_AT_ONCE)
        colours[rows] = _shade(scene, *view.rays(pixels[rows]), sun, step_px / view.pixels_per_radian).T.clip(0, 255)
    return colours


def _edges(image: Pixels, contrast: int) -> Pixels:
    """255 where a pixel's neighbours differ by more than `contrast` in any channel."""
    spread = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return cv2.bitwise_not(cv2.inRange(spread, np.zeros(3), np.full(3, float(contrast))))


def _marked(mask: Pixels) -> Floats:
    return np.column_stack(np.divmod(np.flatnonzero(mask), mask.shape[1])[::-1])


def _shade(scene: Scene, origins: Floats, directions: Floats, sun: Floats, spread_rad: float) -> Floats:
    """Colours (3, n)."""
    origins, directions = np.broadcast_arrays(origins.astype(np.float32), directions.astype(np.float32))
    hits = scene.cast(origins, directions)
    met = np.isfinite(hits.range_m)
    colours = np.empty((3, len(met)), np.float32)
    colours[:, ~met] = _sky(directions[~met])
    if not met.any():
        return colours
    rows = np.flatnonzero(met)
    hits, directions = hits[rows], directions.take(rows, axis=0)
    surface = scene.surface(hits, directions, hits.range_m * np.float32(spread_rad))

    sunned = (sun @ surface.normal).clip(0)
    lit = np.flatnonzero(sunned)
    if len(lit):
        points = origins.take(rows, axis=0) + directions * hits.range_m[:, None] + 0.01 * surface.normal.T
        sunned[lit] *= ~scene.blocked(points.take(lit, axis=0), sun)
    # The last term stands in for the light that a rounded thing loses towards its outline.
    skylit = 0.63 + 0.1 * surface.normal[2] + 0.2 * surface.incidence * (1 - np.abs(surface.normal[2]))
    light = np.maximum(_SKYLIGHT * skylit + _SUNLIGHT * sunned, surface.glows)
    mirrored = directions.T + 2 * surface.incidence * surface.normal
    glint = (sun @ mirrored).clip(0.3) ** 16 * (50 + 130 * (sunned > 0)) + 26 * mirrored[2].clip(0)
    shaded = surface.albedo * light + surface.gloss * glint
    colours[:, rows] = shaded + (_HAZE - shaded) * (hits.range_m / 450).clip(0, 1)
    return colours


def _sky(directions: Floats) -> Floats:
    rise = directions[:, 2].clip(0)
    where = (directions[:, :2] / (rise[:, None] + 0.25) * 60).astype(int) % SIDE_PX
    cloud = (0.45 * noise(11, 0.1)[where[:, 0], where[:, 1], 0]).clip(0, 1) * (4 * rise).clip(0, 1)
    clear = _HAZE + (_ZENITH - _HAZE) * np.sqrt(rise)
    return clear + (240 - clear) * cloud
