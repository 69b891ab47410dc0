"""Trees, vehicles and the decoys' props."""

from random import Random

import numpy as np

from wayside.simulation.figures.materials import DARK, GLASS, PAINTS, STEEL, foliage
from wayside.simulation.figures.mesh import Material, Mesh, block, cylinder, lathe, merged, panel, polygon, sheet, tube
from wayside.simulation.figures.tall import mounted
from wayside.simulation.figures.textures import grain, notice
from wayside.simulation.things import Thing

BARK = Material((104, 86, 68), grain(0.09, 1.2))
TAIL_LIGHT = Material((170, 20, 22), gloss=0.6, retro=0.6)
_CAR_PAINTS = [(226, 226, 224), (170, 174, 180), (40, 42, 48), (136, 30, 34), (38, 66, 122), (92, 98, 104)]
_BUSINESSES = [
    ("Rosa's\nBakery", (96, 52, 32), (246, 222, 170)),
    ("HOTEL\n★★★", (22, 40, 84), (236, 200, 90)),
    ("PIZZA\ntake away", (176, 34, 30), (250, 244, 230)),
    ("FOR SALE\nflats", (240, 240, 236), (110, 40, 130)),
]


def tree(thing: Thing) -> Mesh:
    width_m, _, height_m = thing.size_m
    random, girth_m = np.random.default_rng(thing.seed), 0.045 * width_m
    fork_m = 0.5 * height_m
    clumps = random.uniform(
        (-0.27 * width_m,) * 2 + (0.62 * height_m,), (0.27 * width_m,) * 2 + (0.9 * height_m,), (9, 3)
    )
    trunk = lathe([(1.3 * girth_m, -0.1), (girth_m, 0.4), (0.7 * girth_m, fork_m)], BARK, 10)
    boughs = merged(tube([(0, 0, fork_m - 0.1), clump], 0.3 * girth_m, BARK) for clump in clumps[:5])
    return trunk + boughs + foliage(clumps, 0.27 * width_m, 3000, 0.05 * width_m, random)


def tree_guard(thing: Thing) -> Mesh:
    radius_m, height_m = thing.size_m[0] / 2, thing.size_m[2]
    bar = cylinder(0.013, 0, height_m, DARK, 6).moved(x=radius_m)
    hoops = merged(lathe([(radius_m, z - 0.05), (radius_m, z)], DARK) for z in (0.15, height_m / 2, height_m))
    return hoops + merged(bar.turned("z", turn_deg) for turn_deg in range(0, 360, 20))


def hoarding(thing: Thing) -> Mesh:
    width_m, depth_m, height_m = thing.size_m
    face = block(width_m, depth_m, height_m, DARK, Material((246, 226, 170)))
    slogan = Material(texture=notice("Learn to\nDRIVE\nfrom 29.-", (246, 226, 170), (150, 40, 90), 0.12))
    face += panel(polygon(4, 1.9, 1.8, 45), slogan).moved(-0.65, depth_m / 2 + 0.003, height_m / 2)
    legs = merged(block(0.12, 0.1, thing.lift_m + 0.3, DARK).moved(x, z=-0.2) for x in (-1.2, 1.2))
    return legs + face.moved(z=thing.lift_m)


def business_board(thing: Thing) -> Mesh:
    face = Material(texture=notice(*Random(thing.seed).choice(_BUSINESSES)))
    side = block(thing.size_m[0], thing.size_m[1] / 2, thing.size_m[2], DARK, face)
    side = side.moved(y=thing.size_m[1] / 4, z=-thing.size_m[2] / 2)
    return mounted(side + side.turned("z", 180), thing)


def _wheels(half_track_m: float, axles_m: tuple[float, ...], radius_m: float) -> Mesh:
    wheel = cylinder(radius_m, -0.11, 0.11, DARK) + cylinder(0.6 * radius_m, -0.115, 0.115, STEEL)
    return merged(wheel.turned("y", 90).moved(x, y, radius_m) for x in (-half_track_m, half_track_m) for y in axles_m)


def _lamps(half_width_m: float, half_length_m: float, level_m: float) -> Mesh:
    mesh = Mesh()
    for end, lamp in ((1, Material((235, 238, 240), gloss=0.8)), (-1, TAIL_LIGHT)):
        mesh += merged(
            block(0.34, 0.1, 0.13, lamp).moved(x * (half_width_m - 0.2), end * half_length_m, level_m) for x in (-1, 1)
        )
        number = Material(texture=notice("WS 00 SIM", PAINTS["white"], PAINTS["black"]), retro=0.85)
        mesh += (
            block(0.52, 0.12, 0.11, DARK, number).moved(y=half_length_m, z=level_m - 0.22).turned("z", 90 - 90 * end)
        )
    return mesh


def _car_ring(z: float, half: float, front: float, back: float) -> list[tuple[float, float, float]]:
    right = [(0.75 * half, front, z), (half, front - 0.2, z), (half, back + 0.16, z), (0.8 * half, back, z)]
    return [*right, *((-x, y, z) for x, y, _ in reversed(right)), right[0]]


def car(thing: Thing) -> Mesh:
    coat = Material(Random(thing.seed).choice(_CAR_PAINTS), gloss=0.8)
    # Rings round the car from the sills up: height, half-width, front, back.
    rings = [
        (0.2, 0.84, 2.05, -2.05), (0.36, 0.9, 2.15, -2.15), (0.74, 0.9, 2.12, -2.13), (0.86, 0.87, 1.85, -2.08),
        (0.96, 0.83, 1.05, -1.8), (1.39, 0.66, 0.3, -1.15), (1.45, 0.52, 0.05, -0.95), (1.45, 0.0, 0.05, -0.95),
    ]  # fmt: skip
    grid = np.array([_car_ring(*ring) for ring in rings])
    mesh = sheet(grid[:2], DARK) + sheet(grid[1:5], coat) + sheet(grid[4:6], GLASS) + sheet(grid[5:], coat)
    middle = [np.array([(side * 0.83, -0.35, 0.96), (side * 0.66, -0.42, 1.39)]) for side in (-1, 1)]
    mesh += merged(tube(pillar, 0.04, coat) for pillar in [*middle, *(grid[4:6, corner] for corner in (1, 2, 5, 6))])
    mesh += block(0.7, 0.06, 0.14, DARK).moved(y=2.12, z=0.6)
    return mesh + _wheels(0.81, (-1.3, 1.35), 0.32) + _lamps(0.76, 2.1, 0.66)


def lorry(thing: Thing) -> Mesh:
    width_m, length_m, height_m = thing.size_m
    cab_m, white = 1.7, Material((228, 228, 224), grain(0.02), gloss=0.2)
    coat = Material(Random(thing.seed).choice(_CAR_PAINTS), gloss=0.6)
    mesh = block(width_m, length_m - cab_m, height_m - 0.9, white).moved(y=-cab_m / 2, z=0.9)
    mesh += block(width_m - 0.06, length_m - 0.06, 0.75, DARK).moved(z=0.18)
    cab = block(width_m, cab_m, 2.1, coat) + block(width_m + 0.02, 0.9, 0.7, GLASS).moved(y=0.2, z=1.1)
    cab += block(width_m - 0.2, 0.04, 0.8, GLASS).moved(y=cab_m / 2, z=1.1)
    mesh += cab.moved(y=(length_m - cab_m) / 2, z=0.5)
    livery = panel(polygon(4, 4.5, 1.2, 45), Material(texture=notice("REMOVALS", (228, 228, 224), (40, 80, 140))))
    mesh += merged(livery.moved(y=width_m / 2 + 0.004).turned("z", turn).moved(y=-0.8, z=2) for turn in (90, -90))
    mesh += merged(tube([(x, -length_m / 2, 0.9), (x, -length_m / 2, height_m)], 0.015, STEEL) for x in (-0.12, 0.12))
    return mesh + _wheels(width_m / 2 - 0.1, (-2.4, 3.2), 0.46) + _lamps(width_m / 2, length_m / 2, 0.75)
