"""The last survey's orthophoto, as tiles for the map."""

from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from wayside.agents.inspector.desk import Desk
from wayside.core.errors import WaysideError
from wayside.core.images import encoded
from wayside.core.orthographic import Orthographic
from wayside.inventory.exports.source import last_drive
from wayside.survey.orthophoto import orthophoto_files
from wayside.web.map_data import from_degrees

TILE_PX = 256
ZOOMS = range(16, 25)  # further out, a tile would read much of a city's orthophoto
CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def has_orthophoto(desk: Desk) -> bool:
    with suppress(WaysideError):
        return bool(orthophoto_files(Path(last_drive(desk.inventory).folder)))
    return False


def aerial_tile(desk: Desk, zoom: int, column: int, row: int) -> bytes | None:
    """A PNG, clear where there is no data."""
    if zoom not in ZOOMS or not (0 <= min(column, row) <= max(column, row) < 2**zoom and has_orthophoto(desk)):
        return None
    surroundings, (across, down) = desk.surroundings, ((CORNERS + np.array([column, row])) / 2**zoom).T
    degrees = np.column_stack([np.degrees(np.arctan(np.sinh(np.pi * (1 - 2 * down)))), 360 * across - 180])
    corners = surroundings.local(from_degrees(desk.scene, degrees))
    if surroundings.photo is None or not np.isfinite(corners).all():
        return None
    # The map's north is not the grid's, so a square that holds the tile is read and then turned.
    camera = Orthographic.around(corners.mean(axis=0), 1.02 * np.ptp(corners, axis=0).max(), TILE_PX + 16)
    read, drawn = (np.array(each - 0.5, np.float32) for each in (camera.project(corners), TILE_PX * CORNERS))
    turn = cv2.getPerspectiveTransform(read, drawn)
    pixels = cv2.warpPerspective(surroundings.photo.picture(camera), turn, (TILE_PX, TILE_PX))
    return encoded(Image.fromarray(np.dstack([pixels, 255 * pixels.any(axis=2)]).astype(np.uint8)), "PNG")
