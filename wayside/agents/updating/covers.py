"""Whether a flat asset is gone. It has no height for a cloud to show, so the frames that see its place must tell."""

import numpy as np

from wayside.core.arrays import Floats, Ints
from wayside.core.records import Asset
from wayside.survey.survey import Survey
from wayside.tools.ground import Ground
from wayside.tools.manholes import contrast_of
from wayside.tools.topdown import GroundGrid
from wayside.tools.views import Frames, Target, sights_of
from wayside.tools.visibility import Occluders

RANGE_M = (4.0, 20.0)  # nearer, the survey vehicle itself may be in the way
CLEAR_SHARE = 0.8
PLAIN_CONTRAST = 0.12
LEAST_PLAIN_STATIONS = 2
LEAST_UNBOXED_STATIONS = 3
NEAR_RAY_M = 1.0


def stations_showing_bare_ground(
    survey: Survey, asset: Asset, place: Floats, ground: Ground, occluders: Occluders
) -> int:
    """0 unless enough stations have a clear view of the place, and none shows anything there."""
    place = np.append(place[:2], ground.height(place))
    sights = sights_of(survey, Target(place, 0.8, 0, flat=True), occluders)
    clear = sights.frame[(sights.clear >= CLEAR_SHARE) & (sights.range_m > RANGE_M[0]) & (sights.range_m < RANGE_M[1])]
    if survey.image_folder is not None:
        return _plain_stations(survey, clear, GroundGrid(place[:2] - 2, place[:2] + 2, ground.height))
    boxes, stations = survey.detections, len(set(survey.station[clear]))
    if boxes is None or asset.category not in boxes.category or stations < LEAST_UNBOXED_STATIONS:
        return 0
    boxes = boxes[np.isin(boxes.frame, sights.frame) & (boxes.category == asset.category)]
    off_m = np.linalg.norm(
        np.cross(survey.rays(boxes.frame, boxes.centres), place - survey.positions[boxes.frame]), axis=1
    )
    return 0 if (off_m < NEAR_RAY_M).any() else stations


def _plain_stations(survey: Survey, clear: Ints, grid: GroundGrid) -> int:
    frames, plain = Frames(survey), set()
    for frame in clear:
        if view := grid.view(survey, frame, frames.image):
            seen, contrast = np.zeros(grid.shape, bool), np.zeros(grid.shape)
            seen[view.window], contrast[view.window] = view.seen, contrast_of(view)
            middle = tuple(slice(side // 2 - 6, side // 2 + 6) for side in grid.shape)
            if contrast[middle].max() > PLAIN_CONTRAST:
                return 0
            plain |= {survey.station[frame]} if seen[middle].all() else set()
    return len(plain) if len(plain) >= LEAST_PLAIN_STATIONS else 0
