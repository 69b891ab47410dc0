"""Pictures of any place that the last survey passed: from its orthophoto, or from the street."""

from pathlib import Path
from typing import Literal

import numpy as np

from wayside.core.arrays import Floats, Pixels
from wayside.core.orthographic import Orthographic
from wayside.inventory.exports.source import last_drive
from wayside.inventory.query import Unanswerable
from wayside.inventory.store import Inventory
from wayside.survey.orthophoto import open_orthophoto
from wayside.survey.readers import read_survey
from wayside.tools.views import Frames, Target, sights_of

Viewpoint = Literal["street", "above"]
FROM_ABOVE_M, FROM_STREET_M = 30.0, (10.0, 6.0)
SIDE_PX = 768
CAMERA_HEIGHT_M = 2.2


class Surroundings:
    """Places are in the inventory's metric system."""

    def __init__(self, inventory: Inventory) -> None:
        entry = last_drive(inventory)
        self.survey = read_survey(Path(entry.folder))
        self._origin = self.survey.origin - entry.offset_m
        self.photo = open_orthophoto(self.survey)

    def local(self, xy: Floats) -> Floats:
        return xy - self._origin[:2]

    def picture(self, xy: Floats, viewpoint: Viewpoint) -> Pixels:
        if viewpoint == "street":
            return self._from_the_street(self.local(xy))
        if self.photo is None:
            raise Unanswerable("The last survey has no orthophoto. Ask to look from the street.")
        pixels = self.photo.picture(Orthographic.around(self.local(xy), FROM_ABOVE_M, SIDE_PX))
        if not pixels[SIDE_PX // 2].any():
            raise Unanswerable("The orthophoto does not cover that place.")
        return pixels

    def _from_the_street(self, xy: Floats) -> Pixels:
        survey, frames = self.survey, Frames(self.survey)
        if survey.image_folder is not None:
            ground_m = survey.positions[survey.plan_tree.query(xy)[1], 2] - CAMERA_HEIGHT_M
            sights = frames.best(sights_of(survey, Target(np.append(xy, ground_m + 2), *FROM_STREET_M)), 1)
            if len(sights) and (pixels := frames.crop(sights.frame[0], sights.xyxy[0], 0)) is not None:
                return pixels
        raise Unanswerable("No image of the last survey shows that place.")
