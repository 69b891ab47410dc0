"""The same street a year on."""

from dataclasses import dataclass, replace
from itertools import count
from random import Random

from wayside.core.records import Change
from wayside.simulation import catalogue, layout
from wayside.simulation.layout import Street
from wayside.simulation.road import KERB_M, PARKING_M
from wayside.simulation.scenario import Scenario
from wayside.simulation.things import Site, Thing

MOVE_M = (1.6, 2.4)
LORRY_EVERY_M = 70
_NEW = (
    catalogue.sign,
    catalogue.sign,
    catalogue.bollard,
    catalogue.hydrant,
    catalogue.trash_bin,
    catalogue.street_light,
)


@dataclass(frozen=True)
class Fate:
    change: Change
    cause: str = ""


def revisit(earlier: Street, scenario: Scenario) -> tuple[Street, dict[int, Fate]]:
    """The changed street, and the fate of each asset that changed, by id."""
    random = Random(f"later {scenario.seed}")
    sites = [[replace(thing, attributes=dict(thing.attributes)) for thing in site] for site in earlier.sites]
    street = Street(earlier.road, sites, [], [])
    screened = _park_lorries(street, random)
    fates: dict[int, Fate] = {}

    def choose(candidates: list[Site], share_of: int, share: float, fate: Fate) -> list[Site]:
        free = [site for site in candidates if site[0].id not in fates]
        chosen = random.sample(free, min(len(free), max(round(share * share_of), share > 0)))
        fates.update({thing.id: fate for site in chosen for thing in site if thing.is_asset})
        return chosen

    in_view = [site for site in sites if site[0].is_asset and screened.isdisjoint(layout.kerb_metres(site[0], 0))]
    total, share = len(in_view), scenario.change_share
    upright = [site for site in in_view if site[0].attributes.get("posture") == "upright"]
    for site in choose(upright, total, share, Fate(Change.CHANGED, "lean")):
        catalogue.tilt(site, random)
    # Away from the road is the one way in which there is always room.
    for site in choose([site for site in in_view if abs(site[0].left_m) > KERB_M], total, share, Fate(Change.MOVED)):
        step_m = random.uniform(*MOVE_M)
        for thing in site:
            thing.left_m += step_m if thing.left_m > 0 else -step_m
    gone = {site[0].id for site in choose(in_view, total, share, Fate(Change.MISSING))}
    sound = [
        [thing]
        for site in in_view
        for thing in site
        if (thing.attributes.get("surface"), thing.attributes.get("condition")) == ("clear", "intact")
    ]
    for (thing,) in choose(sound, len(sound), scenario.worn_share, Fate(Change.CHANGED, "wear")):
        catalogue.spoil(thing, random)

    ids = count(max((thing.id for thing in earlier.things), default=0) + 1)
    vacancies = [
        (along_m, side)
        for along_m, side in earlier.vacancies
        if along_m < scenario.length_m and (round(along_m), side > 0) not in screened
    ]
    offered = [
        layout.install(random.choice(_NEW)(random), along_m, side * (KERB_M + 0.7), ids, random)
        for along_m, side in vacancies
    ]
    street.sites = [site for site in sites if site[0].id not in gone] + choose(offered, total, share, Fate(Change.NEW))
    for thing in street.things:
        catalogue.switch_lamps(thing, random)
    layout.park_cars(street, random)
    return street, fates


def _park_lorries(street: Street, random: Random) -> set[tuple[int, bool]]:
    """Parks lorries right in front of low assets. Returns the metres of kerb that they screen."""
    low: list[Thing] = [thing for thing in street.things if thing.is_low]
    in_the_lane = {metre for thing in low if abs(thing.left_m) < KERB_M for metre in layout.kerb_metres(thing, 0)}
    wanted, screened = max(1, round(street.road.length_m / LORRY_EVERY_M)), set[tuple[int, bool]]()
    for thing in random.sample(low, len(low)):
        needed = layout.kerb_metres(thing, layout.LORRY_M[1] / 2 + 1)
        if len(street.vehicles) < wanted and screened.isdisjoint(needed) and in_the_lane.isdisjoint(needed):
            left_m = PARKING_M if thing.left_m > 0 else -PARKING_M
            street.vehicles.append(layout.vehicle("lorry", thing.along_m, left_m, random.getrandbits(30)))
            screened |= needed
    return screened
