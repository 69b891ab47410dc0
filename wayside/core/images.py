"""Reading images and cutting crops."""

import base64
import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from wayside.core.arrays import Floats, Pixels
from wayside.core.errors import UnreadableImage
from wayside.core.records import Box

CROP_CONTEXT = 0.25
# Pillow would warn of a 16384 x 8192 panorama. It refuses twice this.
Image.MAX_IMAGE_PIXELS = 150_000_000


def read_image(path: Path) -> Pixels:
    try:
        with Image.open(path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    except FileNotFoundError:
        raise UnreadableImage(f"{path}: no such image. Restore the file or correct its name.") from None
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise UnreadableImage(f"{path}: cannot be read as an image ({error}). Export it again.") from error


def crop(image: Pixels, xyxy: Box | Floats, context: float = CROP_CONTEXT, *, wraps: bool = False) -> Pixels:
    """The box with `context` of its size on each side. With `wraps`, columns run on across a panorama's seam."""
    x1, y1, x2, y2 = xyxy
    height, width = image.shape[:2]
    side, above = context * (x2 - x1), context * (y2 - y1)
    top = int(np.clip(y1 - above, 0, height - 1))
    rows = image[top : int(np.clip(np.ceil(y2 + above), top + 1, height))]
    if wraps:
        left = int(np.floor(x1 - side))
        return rows[:, np.arange(left, max(int(np.ceil(x2 + side)), left + 1)) % width]
    left = int(np.clip(x1 - side, 0, width - 1))
    return rows[:, left : int(np.clip(np.ceil(x2 + side), left + 1, width))].copy()


def encoded(picture: Image.Image, file_format: str) -> bytes:
    """The bytes of a JPEG or PNG file."""
    file = io.BytesIO()
    picture.save(file, file_format, quality=85, compress_level=1)
    return file.getvalue()


def data_url(picture: Image.Image, file_format: str) -> str:
    return f"data:image/{file_format.lower()};base64,{base64.b64encode(encoded(picture, file_format)).decode()}"
