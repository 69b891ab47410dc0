"""The views and boxes worth searching. The others can still join the tracks that the search finds."""

import numpy as np

from wayside.core.arrays import Ints
from wayside.core.groups import batches, best_rows, expand, ranks
from wayside.tools.sightings import Scene

MOST_IN_VIEW = 100  # boxes of one category
SAME_BOX = 0.5  # intersection over union
INSIDE = 0.7  # the share of the smaller box
MUCH_WEAKER = 0.6  # of the other's score
BATCH = 200_000


def essentials(scene: Scene) -> Scene:
    """One view for each stop and outlook, so that a wait at a red light costs little, and one box for each thing."""
    outlook = np.unique(scene.views.outlook, return_inverse=True)[1]
    views = np.sort(best_rows(outlook, np.bincount(scene.boxes.view, scene.boxes.score, len(outlook))))
    scene = scene.only(np.isin(scene.boxes.view, views), views)
    return scene.only(_leaders(scene))


def _leaders(scene: Scene) -> Ints:
    """Boxes that are no second drawing of a stronger box."""
    boxes = scene.boxes
    key = scene.view_and_kind
    place = ranks(key, boxes.score)
    order = np.lexsort((place, key))
    order = order[place[order] < MOST_IN_VIEW]
    leads, rows = np.ones(len(order), bool), np.arange(len(order))
    for part in batches(place[order], BATCH):
        row, stronger_row = expand(rows[part] - place[order[part]], rows[part])
        box, stronger = order[part][row], order[stronger_row]
        of_union, of_smaller = boxes.overlap(box, stronger)
        much_weaker = boxes.score[box] < MUCH_WEAKER * boxes.score[stronger]
        leads[row[(of_union > SAME_BOX) | ((of_smaller > INSIDE) & much_weaker)] + part.start] = False
    return np.sort(order[leads])
