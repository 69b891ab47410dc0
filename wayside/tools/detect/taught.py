"""Turns a taught head's raw judgements into boxes."""

import numpy as np

from wayside.core.detections import Detections
from wayside.models.detect_detr import Sight
from wayside.models.detect_head import BoxHead, cell_boxes
from wayside.tools.detect.boxes import from_scores, support, vote

FAINT = 0.03
MOST_CELLS, MOST_GUESSES = 1000, 100  # for each category in a view


def find_taught(head: BoxHead, sight: Sight) -> Detections:
    """The cells' best boxes and DETR's own are corrected, and scored before and after."""
    cell_scores, drawn = head.cells.judge(sight, cell_boxes(sight))
    parts = []
    for column, category in enumerate(head.categories):
        best = np.argsort(-cell_scores[:, column])[:MOST_CELLS]
        parts.append(vote(from_scores(cell_scores[best, column, None], drawn[best], [category], FAINT))[:MOST_GUESSES])
    guesses = np.vstack([*(part.xyxy for part in parts), sight.xyxy])
    before, corrected = head.boxes.judge(sight, guesses)
    after, _ = head.boxes.judge(sight, corrected)
    from_cells = np.column_stack([support(guesses, part) for part in parts])
    scores = np.cbrt((from_cells + FAINT) / (1 + FAINT) * before * after)
    # The two networks err differently, so a box between theirs fits better than either.
    return vote(from_scores(scores, (guesses + 2 * corrected) / 3, head.categories, FAINT))
