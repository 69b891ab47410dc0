"""What a photo's EXIF and XMP say of its camera and its pose."""

import datetime
import math
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from wayside.core.cameras import Camera, Equirectangular, Pinhole
from wayside.core.errors import UnreadableImage
from wayside.survey.limits import MAX_IMAGE_PIXELS

_GPANO = re.compile(rb"GPano:(\w+)\s*(?:=\s*[\"']|>)\s*([^\"'<\s]+)")
_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
_MM_IN_RESOLUTION_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
_GPS, _TAG = ExifTags.GPS, ExifTags.Base


@dataclass(frozen=True)
class Geotag:
    """A number that the photo lacks is NaN."""

    camera: Camera | None
    longitude: float
    latitude: float
    z: float
    heading: float
    pitch: float
    roll: float
    time: float  # by the camera's clock, in seconds since 1970
    accuracy_m: float
    magnetic: bool  # whether the heading is from magnetic north


def read_geotag(path: Path) -> Geotag:
    """Reads the headers only."""
    try:
        # Pillow warns of large images, which have their own limit here, and of damaged tags, which read as absent.
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            size, exif = image.size, image.getexif()
            tags, gps = dict(exif) | exif.get_ifd(ExifTags.IFD.Exif), exif.get_ifd(ExifTags.IFD.GPSInfo)
            pano = {key.decode(): value.decode("latin-1") for key, value in _GPANO.findall(image.info.get("xmp", b""))}
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UnreadableImage(f"{path}: cannot be read as an image ({error}). Export it again.") from error
    if size[0] * size[1] > MAX_IMAGE_PIXELS:
        raise UnreadableImage(f"{path}: is over the limit of {MAX_IMAGE_PIXELS:,} pixels. Scale it down.")
    pose_heading, compass = _number(pano.get("PoseHeadingDegrees")), _number(gps.get(_GPS.GPSImgDirection))
    # Cameras write a pose heading of 0 when they have none.
    by_compass = not math.isnan(compass) and (pose_heading == 0 or math.isnan(pose_heading))
    longitude = _degrees(gps.get(_GPS.GPSLongitude), gps.get(_GPS.GPSLongitudeRef))
    latitude = _degrees(gps.get(_GPS.GPSLatitude), gps.get(_GPS.GPSLatitudeRef))
    has_fix = (longitude, latitude) != (0, 0) and abs(latitude) <= 90 and gps.get(_GPS.GPSStatus) != "V"
    return Geotag(
        camera=_camera(path, size, tags, pano),
        longitude=longitude if has_fix else math.nan,
        latitude=latitude if has_fix else math.nan,
        z=_number(gps.get(_GPS.GPSAltitude)) * (-1 if gps.get(_GPS.GPSAltitudeRef) in (1, b"\x01") else 1),
        heading=compass if by_compass else pose_heading,
        pitch=_number(pano.get("PosePitchDegrees")),
        roll=_number(pano.get("PoseRollDegrees")),
        time=_seconds(tags),
        accuracy_m=_number(gps.get(_GPS.GPSHPositioningError)),
        magnetic=by_compass and gps.get(_GPS.GPSImgDirectionRef) == "M",
    )


def _camera(path: Path, size: tuple[int, int], tags: dict[int, Any], pano: dict[str, str]) -> Camera | None:
    width, height = size[::-1] if tags.get(_TAG.Orientation) in (5, 6, 7, 8) else size
    focal = _number(tags.get(_TAG.FocalLengthIn35mmFilm)) / _FULL_FRAME_DIAGONAL_MM * math.hypot(width, height)
    if pano.get("ProjectionType") == "equirectangular" or width == 2 * height:
        kept = _number(pano.get("CroppedAreaImageWidthPixels")) / (_number(pano.get("FullPanoWidthPixels")) or 1)
        if abs(width - 2 * height) > 2 or kept < 0.99:
            raise UnreadableImage(f"{path}: is a cropped panorama. Pad it to the full 360 by 180 degrees.")
        return Equirectangular(width=width, height=height)
    if not focal > 0:
        unit_mm = _MM_IN_RESOLUTION_UNIT.get(tags.get(_TAG.FocalPlaneResolutionUnit, 2), math.nan)
        resized = size[0] / (_number(tags.get(_TAG.ExifImageWidth, size[0])) or size[0])
        focal = _number(tags.get(_TAG.FocalLength)) * _number(tags.get(_TAG.FocalPlaneXResolution)) / unit_mm * resized
    if not focal > 0:
        return None
    return Pinhole(width=width, height=height, fx=focal, fy=focal, cx=width / 2, cy=height / 2)


def _number(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        return math.nan
    return number if math.isfinite(number) else math.nan


def _degrees(parts: Any, side: Any) -> float:
    """From degrees, minutes and seconds. Some writers put decimal degrees first and 0/0 after them."""
    whole, *rest = map(_number, parts if isinstance(parts, tuple) and parts else [parts])
    degrees = whole + sum(part / 60**place for place, part in enumerate(rest, 1) if not math.isnan(part))
    return -abs(degrees) if str(side).upper().startswith(("S", "W")) else degrees


def _seconds(tags: dict[int, Any]) -> float:
    written = re.findall(r"\d+", str(tags.get(_TAG.DateTimeOriginal) or tags.get(_TAG.DateTime)))
    try:
        moment = datetime.datetime.strptime(" ".join(written[:6]), "%Y %m %d %H %M %S").replace(tzinfo=datetime.UTC)
    except ValueError:
        return math.nan
    fraction = re.match(r"\d*", str(tags.get(_TAG.SubsecTimeOriginal, "")))
    return moment.timestamp() + float(f"0.{fraction[0] if fraction else ''}")
