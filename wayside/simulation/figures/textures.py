"""Square textures of surfaces, painted once each. Those that repeat have no seam."""

from functools import cache
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from wayside.core.arrays import Floats, Pixels
from wayside.simulation.figures.mesh import Colour

SIDE_PX = 256
RUST = (112, 62, 34)
_ROWS, _COLUMNS = np.mgrid[:SIDE_PX, :SIDE_PX]


@cache
def noise(seed: int, roughness: float = 1.0) -> Floats:
    """Unit noise (side, side, 1). At roughness 1 it is as strong at every scale; lower is smoother."""
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(SIDE_PX, 1 / SIDE_PX)] * 2))
    spectrum = np.fft.fft2(np.random.default_rng(seed).normal(size=frequency.shape))
    field = np.fft.ifft2(spectrum * (frequency > 0) / (frequency + 1) ** (2 - roughness)).real
    return (field / field.std())[..., None]


def as_pixels(values: Floats) -> Pixels:
    return np.broadcast_to(values, (SIDE_PX, SIDE_PX, 3)).clip(0, 255).astype(np.uint8)


@cache
def grain(strength: float = 0.025, roughness: float = 0.8) -> Pixels:
    return as_pixels(255 * (1 - 2 * strength + strength * noise(1, roughness)))


def corroded(picture: Floats | Colour, amount: float, seed: int = 2) -> Pixels:
    """Rust and chipped paint over a picture. At `amount` 0 they cover half of it, and less below that."""
    rust = (2.5 * (noise(seed, 0.7) + amount)).clip(0, 1)
    chips = noise(seed + 1, 1.0) > 1.9
    worn = np.asarray(picture) * (1 - rust) + np.array(RUST) * (1 + 0.2 * noise(seed + 2, 1.3)) * rust
    return as_pixels(np.where(chips, 165, worn))


@cache
def rusty(colour: Colour) -> Pixels:
    return corroded(colour, 0.0)


@cache
def cracked() -> Pixels:
    return as_pixels(grain(0.06, 1.6) * np.where(abs(noise(12, 0.2)) < 0.09, 0.25, 1))


@cache
def paving() -> Pixels:
    """Four courses of four flags."""
    course = _ROWS // 64
    flag = (_COLUMNS + course % 2 * 32) % SIDE_PX
    tone = np.random.default_rng(3).normal(0, 3, (4, 4))[course, flag // 64]
    return as_pixels((236 + tone - 30 * ((_ROWS % 64 < 2) | (flag % 64 < 2)))[..., None] + 2.5 * noise(4))


@cache
def _font(size_px: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans-Bold.ttf"), size_px)


def canvas(colour: Colour, size: tuple[int, int] = (SIDE_PX, SIDE_PX)) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGB", size, tuple(map(int, colour)))
    return image, ImageDraw.Draw(image)


def letter(image: Image.Image, text: str, box: tuple[float, float, float, float], colour: Colour) -> None:
    """Stretches text to fill a box, which is given in shares of the image."""
    stencil = Image.new("L", (1000, 400))
    ImageDraw.Draw(stencil).multiline_text((20, 20), text, 255, _font(96), align="center")
    left, top, right, bottom = (round(share * side) for share, side in zip(box, image.size * 2, strict=True))
    fitted = stencil.crop(stencil.getbbox()).resize((right - left, bottom - top))
    image.paste(tuple(map(int, colour)), (left, top), fitted)


@cache
def notice(text: str, ground: Colour, ink: Colour, margin: float = 0.2) -> Pixels:
    image, _ = canvas(ground)
    letter(image, text, (0.12, margin, 0.88, 1 - margin), ink)
    return np.asarray(image)


@cache
def facade(wall: Colour, shop: bool) -> Pixels:
    """One bay of one storey."""
    image, draw = canvas(wall)
    if wall[0] > 1.3 * wall[2]:
        for row in range(0, SIDE_PX, 8):
            draw.line([0, row, SIDE_PX, row], tuple(int(value + 16) for value in wall))
    left, top, right, bottom = (26, 62, 230, 222) if shop else (78, 56, 178, 186)
    draw.rectangle([0, 0, SIDE_PX, 9], tuple(int(value * 0.86) for value in wall))
    draw.rectangle([left - 6, top - 6, right + 6, bottom + 9], (84, 78, 72) if shop else (228, 226, 220))
    for row in range(top, bottom):
        sky = (bottom - row) / (bottom - top)
        for pane in ((left, 125), (131, right)):
            draw.line([pane[0], row, pane[1], row], (int(52 + 44 * sky), int(62 + 54 * sky), int(72 + 66 * sky)))
    return as_pixels(np.asarray(image) * (0.97 + 0.012 * noise(5, 0.6)))


@cache
def manhole_cover(shape: str, pattern: str, safety: str) -> Pixels:
    x, y = (_COLUMNS - 127.5) / 128, (_ROWS - 127.5) / 128
    radius, angle = np.hypot(x, y), np.arctan2(y, x)
    reach = radius if shape == "circle" else np.maximum(abs(x), abs(y))
    raised = {
        "rain": ((x * 4.5) % 1 < 0.55) | (abs(y) < 0.06),
        "sewage": ((radius * 7) % 1 < 0.55) & (np.cos(angle * 12) < 0.75),
        "power": ((x * 5) % 1 < 0.62) & ((y * 5) % 1 < 0.62),
        "other": (((x + y) * 3.6) % 1 < 0.3) | (((x - y) * 3.6) % 1 < 0.3),
    }[pattern] | (reach > 0.72)
    iron = np.where(raised, 92.0, 22 if pattern == "rain" else 50)
    iron += 26 * (raised & ~np.roll(raised, 2, axis=0))
    iron[abs(reach - 0.81) < 0.018] = 20
    image = Image.fromarray(as_pixels(iron[..., None] * (1.06, 0.96, 0.88) + 5 * noise(6)))
    if word := {"sewage": "SEWER", "power": "ELECTRIC"}.get(pattern):
        ImageDraw.Draw(image).rectangle([66, 108, 190, 148], (52, 47, 43))
        letter(image, word, (0.28, 0.445, 0.72, 0.555), (122, 112, 102))
    picture = np.array(image)
    if safety == "missing":
        shaft = np.where(np.hypot(x, y - 0.22) > 0.8, 30, 6)
        picture[reach < 0.81] = shaft[reach < 0.81, None]
    elif safety == "broken":
        jag = noise(7, 0.6)[..., 0]
        picture[(reach < 0.81) & (np.hypot(x - 0.38, y - 0.3) + 0.07 * jag < 0.48)] = 6
        picture[abs(np.sin(2.5 * np.arctan2(y - 0.3, x - 0.38) + 0.12 * jag)) < 0.07] = 12
    picture[reach > 0.9] = (150 + 8 * noise(8))[reach > 0.9]
    return cv2.GaussianBlur(picture, (3, 3), 0)
