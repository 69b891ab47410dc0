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

NEAREST_M = 4.0  # nearer, the survey vehicle itself may be in the way
PICTURED_M, BOXED_M = 20.0, 25.0  # how far off a cover still shows in a top-down view, and still gets a box
CLEAR_SHARE = 0.8
PLAIN_CONTRAST = 0.12
LEAST_PLAIN_STATIONS = 2
LEAST_UNBOXED_STATIONS = 3
NEAR_M, LANDING_ERROR = 1.0, 0.08  # the second is a share of the range


def stations_showing_bare_ground(
    survey: Survey, asset: Asset, place: Floats, ground: Ground, occluders: Occluders
) -> int:
    """0 unless enough stations have a clear view of the place, and none shows anything there."""
    place = np.append(place[:2], ground.height(place))
    sights = sights_of(survey, Target(place, 0.8, 0, flat=True), occluders)
    clear = sights[np.flatnonzero((sights.clear >= CLEAR_SHARE) & (sights.range_m > NEAREST_M))]
    if survey.image_folder is not None:
        grid = GroundGrid(place[:2] - 2, place[:2] + 2, ground.height)
        return _plain_stations(survey, clear.frame[clear.range_m < PICTURED_M], grid)
    boxes, stations = survey.detections, len(set(survey.station[clear.frame[clear.range_m < BOXED_M]]))
    if boxes is None or asset.category not in boxes.category or stations < LEAST_UNBOXED_STATIONS:
        return 0
    boxes = boxes[np.isin(boxes.frame, sights.frame) & (boxes.category == asset.category)]
    # Rays graze the road, so one that passes close over the place may land on another cover far beyond it.
    rays, to_place = survey.rays(boxes.frame, boxes.centres), place - survey.positions[boxes.frame]
    landing = rays * (to_place[:, 2] / np.minimum(rays[:, 2], -1e-6))[:, None]
    reach_m = NEAR_M + LANDING_ERROR * np.linalg.norm(to_place, axis=1)
    return 0 if (np.linalg.norm(landing - to_place, axis=1) < reach_m).any() else stations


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
