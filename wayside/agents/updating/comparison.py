"""Sets a new survey's assets against the inventory's, and says what became of each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from wayside.agents.perception.candidates import NO_CANDIDATES, load_candidates
from wayside.agents.updating.absence import SIGHT_M, Absence, Scene
from wayside.agents.updating.differences import could_be_moved
from wayside.agents.updating.moves import Moves, nearness
from wayside.agents.updating.newcomers import is_glimpse, stood_before
from wayside.agents.updating.pairing import (
    Places,
    distances_m,
    neighbours,
    one_to_one,
    register_error_m,
    same_place,
    systematic_offsets,
)
from wayside.core.arrays import Floats
from wayside.core.records import Asset, Change, Status
from wayside.inventory.store import AssetState, Inventory
from wayside.knowledge_base.schema import Schema
from wayside.survey.survey import Survey
from wayside.survey.tiles import TILE_M, Cloud

FARTHEST_MOVE_M = 10.0
RAY_ERROR_M = 2.0  # how far apart two sightings may be when one of them rests on images alone
OVERHANG_M = 0.5


@dataclass
class Known:
    """Assets of the inventory, numbered by their place in `ids`."""

    ids: list[str] = field(default_factory=list)
    missing: set[int] = field(default_factory=set)
    doubted: set[int] = field(default_factory=set)  # rejected by the survey, whatever a person said since
    places: Places = field(init=False)

    @classmethod
    def of(cls, states: Iterable[AssetState]) -> "Known":
        known = cls()

        def rows() -> Iterator[tuple[int, Asset, bool]]:
            for number, (found, current, _, _) in enumerate(states):
                known.ids.append(found.id)
                if found.change == Change.MISSING:
                    known.missing.add(number)
                if found.status == Status.REJECTED:
                    known.doubted.add(number)
                yield number, found, current.status != Status.REJECTED
                if (current.category, current.position) != (found.category, found.position):
                    yield number, current, current.status != Status.REJECTED

        known.places = Places.of(rows())
        return known


@dataclass(frozen=True)
class Comparison:
    offsets: Floats  # (new assets, 3), to take off their positions
    places: Places  # of the new assets, without the offsets
    partner: dict[int, int]  # new asset: known asset
    moved: set[int]  # new assets
    overlooked: set[int]  # new assets that stood there already, unrecorded
    dropped: set[int]  # rejected new assets in the place of a believed one
    absences: dict[int, Absence]  # known assets that were looked for and not found


def compare(
    inventory: Inventory,
    known: Known,
    assets: Sequence[Asset],
    found: Places,
    survey: Survey,
    cloud: Cloud | None,
    schema: Schema,
) -> Comparison:
    """`assets`, which stand at `found`, and the inventory must be in the survey's metric system."""
    old = known.places
    offsets = systematic_offsets(old, found)
    new = found.less(offsets)
    partner = same_place(old, new)
    dropped = {each for each, other in partner.items() if not new.live[each] and other not in known.doubted}
    partner = {each: other for each, other in partner.items() if each not in dropped}

    unfound = old[old.live].without([*partner.values(), *known.missing])
    places = _in_survey_frame(unfound, new, offsets, survey)
    absences = _absences(inventory, known, places, register_error_m(old, new), survey, cloud, schema)

    strangers = new[new.live].without(partner)
    overlooked = stood_before(strangers, _earlier_candidates(inventory))
    i, j = neighbours(unfound, strangers, FARTHEST_MOVE_M)
    distance_m = distances_m(unfound, strangers, i, j)
    pole = np.isin(unfound.category[i], [name for name, each in schema.categories.items() if each.form == "pole"])
    stands = np.array([number in absences and not absences[number].gone for number in unfound.owner[i]], bool)
    sway_m = unfound.sway_m[i] + strangers.sway_m[j]
    # A column that still has points in its old place may have leant by an unmeasured amount, centre and all.
    exact = (unfound.in_cloud | ~unfound.surveyed)[i] & strangers.in_cloud[j] & ~(pole & stands & np.isnan(sway_m))
    misplaced = (distance_m < RAY_ERROR_M) & ~exact
    overhangs = pole & (distance_m < sway_m + OVERHANG_M)  # so the points in the old place may be its own
    involved = inventory.assets([known.ids[number] for number in set(unfound.owner[i])], boxes=False)
    earlier = {asset.id: asset for asset in involved}
    could_move = np.zeros(len(i), bool)
    for row, (before, now) in enumerate(zip(unfound.owner[i], strangers.owner[j], strict=True)):
        was, asset = earlier[known.ids[before]], assets[now]
        sure = was.status == asset.status == Status.VERIFIED
        left = before in absences and (absences[before].gone or (sure and (cloud is None or overhangs[row])))
        arrived = now not in overlooked and not is_glimpse(asset)
        could_move[row] = left and arrived and could_be_moved(was, asset, schema)
    log_odds = Moves(old, new, partner).log_odds(unfound, strangers, i, j, distance_m) * could_move
    further = one_to_one(unfound.owner[i], strangers.owner[j], np.where(misplaced, nearness(distance_m), log_odds))
    not_moved = set(zip(strangers.owner[j[misplaced]], unfound.owner[i[misplaced]], strict=True))
    moved = {each for each, other in further.items() if (each, other) not in not_moved}
    return Comparison(offsets, new, partner | further, moved, overlooked, dropped, absences)


def _earlier_candidates(inventory: Inventory) -> Floats:
    drives = [entry for entry in inventory.surveys() if entry.kind == "survey"]
    placed = (load_candidates(inventory.folder, entry.fingerprint) - (*entry.offset_m, 0, 0) for entry in drives)
    return np.vstack([NO_CANDIDATES, *placed])


def _in_survey_frame(old: Places, new: Places, offsets: Floats, survey: Survey) -> dict[int, Floats]:
    """Where the old assets that the drive passed should lie in its local frame."""
    xyz = old.xyz - survey.origin
    if len(new):
        xyz = xyz + offsets[KDTree(new.xyz[:, :2]).query(old.xyz[:, :2])[1]]
    passed = survey.plan_tree.query(xyz[:, :2], distance_upper_bound=SIGHT_M)[0] < SIGHT_M
    return dict(zip(old.owner[passed].tolist(), xyz[passed], strict=True))


def _absences(
    inventory: Inventory,
    known: Known,
    places: dict[int, Floats],
    listed_error_m: float | None,
    survey: Survey,
    cloud: Cloud | None,
    schema: Schema,
) -> dict[int, Absence]:
    if cloud is None:
        return dict.fromkeys(places, Absence(False, "Not found; with no cloud, it may only have been hidden."))
    by_tile = defaultdict(list)
    for number, place in places.items():
        by_tile[int(place[0] // TILE_M), int(place[1] // TILE_M)].append(number)
    absences = {}
    for numbers in by_tile.values():
        xy = np.array([places[number][:2] for number in numbers])
        scene = Scene(survey, cloud.within(xy.min(axis=0) - SIGHT_M, xy.max(axis=0) + SIGHT_M), listed_error_m)
        assets = inventory.assets([known.ids[number] for number in numbers], boxes=False)
        for number, asset in zip(numbers, assets, strict=True):
            absences[number] = scene.absence(asset, places[number], schema.categories[asset.category])
    return absences
