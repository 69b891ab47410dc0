"""Defects painted on a crop. Each takes the crop, its object's mask and a random generator."""

from collections.abc import Callable
from string import ascii_letters

import cv2
import numpy as np

from wayside.core.arrays import Floats, Mask, Pixels
from wayside.core.images import CROP_CONTEXT

Random = np.random.Generator
Effect = Callable[[Pixels, Mask, Random], Pixels]

MASK_SIDE_PX = 96
LEAST_FILL = 0.15  # of its box; a smaller mask means that the object looks like its background


def object_mask(image: Pixels) -> Mask:
    """GrabCut from the box that a crop has around its object, or the ellipse in that box if it finds too little."""
    margin = round(MASK_SIDE_PX * CROP_CONTEXT / (1 + 2 * CROP_CONTEXT))
    inner = MASK_SIDE_PX - 2 * margin
    small = cv2.resize(image, (MASK_SIDE_PX, MASK_SIDE_PX), interpolation=cv2.INTER_AREA)
    regions = np.zeros(small.shape[:2], np.uint8)
    cv2.setRNGSeed(0)
    cv2.grabCut(
        small, regions, (margin, margin, inner, inner), np.zeros((1, 65)), np.zeros((1, 65)), 3, cv2.GC_INIT_WITH_RECT
    )
    mask = (regions == cv2.GC_PR_FGD).astype(np.uint8)
    if mask.sum() < LEAST_FILL * inner**2:
        cv2.circle(mask, (MASK_SIDE_PX // 2, MASK_SIDE_PX // 2), inner // 2, 1, cv2.FILLED)
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    whole = cv2.drawContours(np.zeros_like(mask), [max(outlines, key=cv2.contourArea)], 0, 255, cv2.FILLED)
    return cv2.resize(whole, image.shape[1::-1]) > 127


def blend(image: Pixels, paint: Floats | tuple[float, ...], opacity: Floats) -> Pixels:
    return (image + opacity[..., None] * (np.asarray(paint, float) - image)).round().clip(0, 255).astype(np.uint8)


def rust(image: Pixels, mask: Mask, random: Random) -> Pixels:
    colour = np.array([125, 62, 28]) * (1 + 0.22 * _clouds(mask, 24, random))[..., None]
    return blend(image, colour, mask * np.clip(2.5 * (_clouds(mask, 7, random) - random.uniform(0.1, 0.7)), 0, 0.92))


def fading(image: Pixels, mask: Mask, random: Random) -> Pixels:
    # Bleached paint is still lit like the rest of the object.
    bleached = np.quantile(image.max(axis=2)[mask], 0.9) * np.array([1.0, 0.98, 0.93])
    return blend(image, bleached, mask * np.clip(random.uniform(0.35, 0.65) + 0.08 * _clouds(mask, 4, random), 0, 1))


def dirt(image: Pixels, mask: Mask, random: Random) -> Pixels:
    grime = np.clip(random.uniform(0.25, 0.45) + 0.25 * _clouds(mask, 9, random), 0, 0.85)
    return blend(image, (72, 62, 48), mask * grime)


def graffiti(image: Pixels, mask: Mask, random: Random) -> Pixels:
    size = np.sqrt(mask.sum())
    for _ in range(random.integers(1, 4)):
        corners = _spot(mask, random) + random.normal(0, 0.22 * size, (random.integers(5, 10), 2))
        stroke = cv2.resize(corners, (2, 8 * len(corners)), interpolation=cv2.INTER_CUBIC).astype(np.int32)
        ink = cv2.polylines(np.zeros(mask.shape, np.uint8), [stroke], False, 230, int(size / 30) + 1, cv2.LINE_AA)
        image = blend(image, random.choice([20, 200], 3), mask * ink / 255)
    return image


def sticker(image: Pixels, mask: Mask, random: Random) -> Pixels:
    size, centre = np.sqrt(mask.sum()), _spot(mask, random)
    sides = random.uniform(0.1, 0.25, 2) * size + 3
    corners = cv2.boxPoints((centre.tolist(), sides.tolist(), random.uniform(-40, 40))).astype(np.int32)
    cover = cv2.fillPoly(np.zeros(mask.shape, np.uint8), [corners], 255, cv2.LINE_AA)
    paper = np.full(image.shape, random.uniform(0.5, 1, 3) * np.quantile(image[mask], 0.9), np.uint8)
    for start in centre + sides * random.uniform((-0.8, -0.5), (-0.2, 0.5), (6, 2)):
        word, ink = "".join(random.choice(list(ascii_letters), 5)), random.integers(0, 200, 3).tolist()
        cv2.putText(paper, word, start.astype(int).tolist(), cv2.FONT_HERSHEY_SIMPLEX, size / 500, ink, 1, cv2.LINE_AA)
    return blend(image, paper, mask * cover / 255)


def scratches(image: Pixels, mask: Mask, random: Random) -> Pixels:
    flaked = np.clip(3 * (_clouds(mask, 22, random) - random.uniform(1.5, 2)), 0, 0.9)
    return blend(image, np.quantile(image[mask], 0.9), mask * flaked)


def occlusion(image: Pixels, mask: Mask, random: Random) -> Pixels:
    size, centre = np.sqrt(mask.sum()), _spot(mask, random)
    leaves = image.copy()
    for x, y in centre + random.normal(0, 0.22 * size, (160, 2)):
        green = (np.array([62, 104, 44]) * random.uniform(0.45, 1.4)).tolist()
        axes = (int(size / 14) + 1, int(size / 30) + 1)
        cv2.ellipse(leaves, (int(x), int(y)), axes, random.uniform(0, 180), 0, 360, green, cv2.FILLED, cv2.LINE_AA)
    return blend(image, leaves, mask * 1.0)


def tilt(image: Pixels, mask: Mask, random: Random) -> Pixels:
    """The one effect that paints outside the mask, where the object has leant to."""
    rows, columns = mask.nonzero()
    angle_deg = random.choice([-1, 1]) * random.uniform(12, 25)
    about_foot = cv2.getRotationMatrix2D((float(columns.mean()), float(rows.max())), angle_deg, 1)
    leant, cover = (cv2.warpAffine(layer, about_foot, mask.shape[::-1]) for layer in (image, mask.astype(np.float32)))
    return blend(_without(image, mask), leant, cover)


def breakage(image: Pixels, mask: Mask, random: Random) -> Pixels:
    """A piece gone beyond a ragged line, and cracks that run from it."""
    rows, columns = np.indices(mask.shape)
    size, angle = np.sqrt(mask.sum()), random.uniform(0, 2 * np.pi)
    outward = columns * np.cos(angle) + rows * np.sin(angle) + 0.06 * size * _clouds(mask, 10, random)
    gone = mask & (outward >= np.quantile(outward[mask], random.uniform(0.7, 0.85)))
    cracks = np.zeros(mask.shape, np.uint8)
    for _ in range(3):
        steps = random.normal(-np.array([np.cos(angle), np.sin(angle)]), 0.9, (8, 2)) * size / 12
        path = (_spot(gone, random) + steps.cumsum(axis=0)).astype(np.int32)
        cv2.polylines(cracks, [path], False, 220, int(size / 90) + 1, cv2.LINE_AA)
    return blend(blend(image, (25, 22, 20), mask * cracks / 255), _without(image, mask), gone * 1.0)


EFFECTS: dict[str, Effect] = {
    effect.__name__: effect for effect in (rust, fading, graffiti, dirt, occlusion, tilt, breakage)
}


WEAR: tuple[Effect, ...] = (fading, rust, graffiti, sticker, scratches)


def _clouds(mask: Mask, cells: int, random: Random) -> Floats:
    """Smooth noise of about unit spread, with finer detail on top."""
    layers = (
        cv2.resize(random.normal(size=(cells * k,) * 2), mask.shape[::-1], interpolation=cv2.INTER_CUBIC) / k
        for k in (1, 2, 4)
    )
    return np.sum(list(layers), axis=0)


def _spot(mask: Mask, random: Random) -> Floats:
    return random.choice(np.argwhere(mask))[::-1].astype(float)


def _without(image: Pixels, mask: Mask) -> Pixels:
    return cv2.inpaint(image, cv2.dilate(mask.astype(np.uint8), np.ones((5, 5), np.uint8)), 3, cv2.INPAINT_TELEA)
