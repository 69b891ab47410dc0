"""Furnishes a street from its seed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from random import Random
from typing import NamedTuple

from wayside.simulation import catalogue
from wayside.simulation.road import KERB_M, PARKING_M, Road
from wayside.simulation.scenario import Scenario
from wayside.simulation.things import Site, Thing

CAR_M = (1.8, 4.3, 1.45)
LORRY_M = (2.1, 8.5, 3.1)
COVERING = "covering"  # the style of a car that stands on a manhole


class Card(NamedTuple):
    make: catalogue.Maker
    copies: int = 1  # in the deck
    aside_m: tuple[float, float] = (KERB_M + 0.45, KERB_M + 0.8)  # from the centre line
    row: tuple[int, int] = (1, 1)  # the fewest and the most identical ones
    pitch_m: float = 0


# Dealing from a deck, and not drawing at random, puts all ten categories in every 60 m.
DECK = [
    Card(catalogue.sign, 4),
    Card(catalogue.street_light, 3),
    Card(catalogue.signal, 2),
    Card(catalogue.camera, 2),
    Card(catalogue.bollard, row=(4, 6), pitch_m=1.5),
    Card(catalogue.hydrant, 2),
    Card(catalogue.trash_bin, 2, (KERB_M + 0.6, KERB_M + 1.1)),
    Card(catalogue.manhole, 3, (0.7, 2.9)),
    Card(catalogue.cone, aside_m=(3.9, 5.1), row=(2, 3), pitch_m=1.8),
    Card(catalogue.ball, row=(2, 3), pitch_m=1.7),
    Card(catalogue.tree, 3, (KERB_M + 1.6, KERB_M + 2.2)),
]
DECOYS = [
    Card(catalogue.hoarding, aside_m=(KERB_M + 3.6, KERB_M + 3.8)),
    Card(catalogue.business_board, aside_m=(KERB_M + 2.8, KERB_M + 3.6)),
    Card(catalogue.bare_pole),
    Card(catalogue.guarded_sapling),
]


@dataclass
class Street:
    road: Road
    sites: list[Site]
    vacancies: list[tuple[float, int]]  # (along_m, side) of the gaps with room for one more asset
    vehicles: list[Thing]

    @property
    def things(self) -> list[Thing]:
        return [thing for site in self.sites for thing in site] + self.vehicles


def lay_out(scenario: Scenario) -> Street:
    random, ids = Random(scenario.seed), count(1)
    street = Street(Road(scenario.seed, scenario.length_m), [], [], [])
    reached_m = {1: 0.0, -1: 1.5}  # by side: 1 is the left
    for card in _deal(DECK + DECOYS * scenario.decoys, random):
        side = min(reached_m, key=reached_m.__getitem__)
        if reached_m[side] > scenario.length_m:
            break
        model, aside_m = card.make(random), random.uniform(*card.aside_m)
        for place in range(random.randint(*card.row)):
            reached_m[side] += card.pitch_m if place else 0
            if reached_m[side] <= scenario.length_m:
                site = install(model, reached_m[side], side * aside_m, ids, random)
                _age(site, scenario.defect_share, random)
                street.sites.append(site)
        gap_m = random.uniform(2.2, 2 * scenario.gap_m - 2.2)
        if gap_m > 3.6:
            street.vacancies.append((reached_m[side] + gap_m / 2, side))
        reached_m[side] += gap_m
    _cover_manholes(street, scenario)
    park_cars(street, random)
    return street


def _cover_manholes(street: Street, scenario: Scenario) -> None:
    """Moves some manholes into the parking lane, and parks a car on each."""
    random, taken = Random(f"cover {scenario.seed}"), set[tuple[int, bool]]()
    for thing in street.things:
        if thing.kind == "manhole" and random.random() < scenario.covered_share:
            needed = kerb_metres(thing, CAR_M[1] / 2)
            if taken.isdisjoint(needed):
                taken |= needed
                thing.left_m = PARKING_M if thing.left_m > 0 else -PARKING_M
                street.vehicles.append(vehicle("car", thing.along_m, thing.left_m, thing.seed))
                street.vehicles[-1].style = COVERING


def _deal(deck: list[Card], random: Random) -> Iterator[Card]:
    cards = [card for card in deck for _ in range(card.copies)]
    while True:
        random.shuffle(cards)
        yield from cards


def install(model: Site, along_m: float, left_m: float, ids: Iterator[int], random: Random) -> Site:
    """A copy of `model` at a place in the street, a little out of plumb as real ones are."""
    lean_deg, towards_deg = random.uniform(0, 1.5), random.uniform(0, 360)
    site = [
        replace(
            thing,
            attributes=dict(thing.attributes),
            along_m=along_m,
            left_m=left_m,
            turn_deg=thing.turn_deg + 180 * (left_m > 0),
            lean_deg=lean_deg,
            lean_towards_deg=towards_deg,
            seed=random.getrandbits(30),
            id=next(ids) if thing.attributes or thing.mimics else 0,
        )
        for thing in model
    ]
    for thing in site:
        catalogue.switch_lamps(thing, random)
    return site


def _age(site: Site, defect_share: float, random: Random) -> None:
    for thing in site:
        if thing.is_asset and random.random() < defect_share:
            if thing.kind in catalogue.TILT_DEG and random.random() < 0.5:
                catalogue.tilt(site, random)
            else:
                catalogue.spoil(thing, random)


def kerb_metres(thing: Thing, reach_m: float) -> set[tuple[int, bool]]:
    """The whole metres of kerb, each with its side, within `reach_m` of a thing."""
    metres = range(round(thing.along_m - reach_m), round(thing.along_m + reach_m) + 1)
    return {(metre, thing.left_m > 0) for metre in metres}


def vehicle(kind: str, along_m: float, left_m: float, seed: int) -> Thing:
    size_m = CAR_M if kind == "car" else LORRY_M
    return Thing(kind, size_m, along_m=along_m, left_m=left_m, turn_deg=180 * (left_m > 0), seed=seed)


def park_cars(street: Street, random: Random) -> None:
    """Adds cars wherever they stand clear of other vehicles, and not squarely in front of a low asset."""
    taken = {metre for thing in street.things if thing.is_low for metre in kerb_metres(thing, 1)}
    taken |= {metre for parked in street.vehicles for metre in kerb_metres(parked, parked.size_m[1] / 2)}
    for _ in range(round(street.road.length_m / 5)):
        along_m, side = random.uniform(-8, street.road.length_m + 8), random.choice((1, -1))
        car = vehicle("car", along_m, side * PARKING_M, random.getrandbits(30))
        needed = kerb_metres(car, CAR_M[1] / 2 + 0.5)
        if taken.isdisjoint(needed):
            taken |= needed
            street.vehicles.append(car)


def lorry_ahead(along_m: float, left_m: float) -> Site:
    """The lorry that leads the survey vehicle for the first 40 m of every 200, with a speed plate on its tail."""
    if (along_m + 10) % 200 > 40 or left_m > 0:
        return []
    lorry = vehicle("lorry", along_m + 13 + (along_m + 10) % 200 / 20, left_m, seed=1)
    plate = replace(lorry, kind="lorry_plate", style="speed_50", size_m=(0.5, 0.01, 0.5), mimics="traffic_sign")
    plate.turn_deg, plate.lift_m, plate.offset_m = 180, 1.9, (-0.55, LORRY_M[1] / 2 + 0.02)
    return [plate, lorry]
