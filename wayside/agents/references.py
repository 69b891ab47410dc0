"""Sets each asset of a later survey beside an earlier good view of it, and has the VLM compare the two."""

import math
from collections.abc import Collection, Mapping, Sequence

from wayside.agents.comprehension.difference import Pair, compare_pairs
from wayside.agents.job import Job
from wayside.agents.updating.comparison import Known
from wayside.agents.updating.pairing import Places, same_place, systematic_offsets
from wayside.agents.workspace import Piece
from wayside.core.images import read_image
from wayside.core.records import Asset, Reference, Status, View
from wayside.inventory.flat import defects_of
from wayside.inventory.store import Inventory

LIKE_ANGLE_DEG = 30.0
LIKE_RANGE_RATIO = 2.0


def find_references(
    inventory: Inventory, surveys: int, assets: Sequence[Asset], categories: Collection[str]
) -> dict[str, Reference]:
    """By asset id: from the inventory's first `surveys` surveys, the latest in which the asset showed no defect."""
    known, found = Known.of(inventory.states(boxes=False)), Places.of_survey(assets)
    partner = same_place(known.places, found.less(systematic_offsets(known.places, found)))
    schema, references = inventory.schema, {}
    for number, other in sorted(partner.items()):  # in order, since the assets are read a tile at a time
        asset = assets[number]
        if asset.status == Status.REJECTED or asset.category not in categories:
            continue
        for entry in reversed(inventory.history(known.ids[other])):
            if entry.survey > surveys or not entry.asset or any(sure for *_, sure in defects_of(entry.asset, schema)):
                continue
            kept = [view for view in entry.asset.views if (inventory.folder / view.crop).is_file()]
            if alike := [(now, then) for now in asset.views for then in kept if _alike(now, then)]:
                references[asset.id] = Reference(survey=entry.survey, earlier=alike[0][1].crop, now=alike[0][0].crop)
                break
    return references


def with_references(piece: Piece, references: Mapping[str, Reference]) -> Piece:
    for asset in piece.assets:
        asset.reference = references.get(asset.id)
    return piece


def _alike(now: View, then: View) -> bool:
    turn_deg = abs((now.bearing_deg - then.bearing_deg + 180) % 360 - 180)
    from_the_street = now.range_m > 0 and then.range_m > 0
    return (
        from_the_street
        and turn_deg <= LIKE_ANGLE_DEG
        and abs(math.log(now.range_m / then.range_m)) <= math.log(LIKE_RANGE_RATIO)
    )


def compare_with_references(trusted: set[str], job: Job, tile: str, piece: Piece) -> Piece:
    cases = [(asset, (asset.reference.now, asset.reference.earlier)) for asset in piece.assets if asset.reference]
    pairs = [
        Pair(asset.category, read_image(job.out / names[0]), read_image(job.out / names[1]), names)
        for asset, names in cases
    ]
    for (asset, _), found in zip(cases, compare_pairs(job.comprehension.vlm, job.schema, pairs, trusted), strict=True):
        conditions = job.schema.categories[asset.category].conditions
        measured = {"tilted"} if "lean_deg" in asset.measurements else set()  # a measured lean outranks a seen one
        asset.attributes |= {name: each for name, each in found.items() if conditions[name].defect not in measured}
    return piece
