"""Materials that several figures share."""

from random import Random

import numpy as np

from wayside.core.arrays import Floats
from wayside.simulation.figures.mesh import Colour, Material, Mesh, facets, merged
from wayside.simulation.figures.textures import grain, rusty
from wayside.simulation.things import Thing

PAINTS: dict[str, Colour] = {
    "red": (196, 30, 28),
    "orange": (255, 98, 16),
    "yellow": (240, 192, 22),
    "blue": (26, 84, 180),
    "green": (36, 112, 60),
    "black": (36, 37, 40),
    "grey": (128, 132, 136),
    "white": (234, 234, 230),
}
STEEL = Material((158, 162, 166), grain(0.04), gloss=0.35)
DARK = Material((26, 26, 28), gloss=0.1)
GLASS = Material((34, 42, 52), gloss=0.9)
SHEETING = Material((250, 250, 250), gloss=0.2, retro=0.9)
CONCRETE = Material((190, 188, 182), grain(0.04, 1.3))


def is_damaged(thing: Thing) -> bool:
    return thing.attributes.get("condition") == "damaged"


def paint(thing: Thing, colour: Colour, gloss: float = 0.35) -> Material:
    """Each thing has a slightly different shade, and a damaged one has rusted."""
    if is_damaged(thing):
        return Material(texture=rusty(colour))
    red, green, blue = np.array(colour) * Random(thing.seed).uniform(0.88, 1.04)
    return Material((red, green, blue), grain(0.035), gloss)


def crushed(mesh: Mesh, thing: Thing) -> Mesh:
    """A damaged thing, dented and kinked as by a bumper; a sound one as it is."""
    if not is_damaged(thing):
        return mesh
    width_m, _, height_m = thing.size_m

    def crush(points: Floats) -> Floats:
        level = points[..., 2:] / height_m
        dent = np.exp(-(((level - 0.55) / 0.22) ** 2))
        crumple = np.sin(points[..., ::-1] * 37 + points[..., [1, 0, 0]] * 53) * 0.06 * width_m * level
        return points * (1 - dent * (0.42, 0.3, 0)) + dent * (0.16 * width_m, 0, 0) + crumple

    return mesh.warped(crush)


def foliage(centres: Floats, spread_m: float, leaves: int, leaf_m: float, random: np.random.Generator) -> Mesh:
    """Leaves in clumps round `centres`, in three greens."""
    offsets = random.normal(size=(leaves, 3))
    offsets *= spread_m * random.uniform(0.45, 1, (leaves, 1)) / np.linalg.norm(offsets, axis=1, keepdims=True)
    middles = centres[random.integers(len(centres), size=leaves)] + offsets
    triangles = middles[:, None] + random.uniform(-leaf_m, leaf_m, (leaves, 3, 3))
    greens = [(72, 110, 48), (86, 124, 54), (62, 98, 46)]
    return merged(facets(triangles[index::3], Material(green)) for index, green in enumerate(greens))
