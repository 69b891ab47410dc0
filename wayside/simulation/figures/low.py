"""Bollards, hydrants, bins, cones and manholes."""

from random import Random

import numpy as np

from wayside.simulation.figures.materials import DARK, PAINTS, SHEETING, crushed, is_damaged, paint
from wayside.simulation.figures.mesh import (
    Material,
    Mesh,
    arc,
    block,
    cylinder,
    facets,
    lathe,
    merged,
    panel,
    polygon,
    sheet,
    slab,
    tube,
)
from wayside.simulation.figures.textures import cracked, grain, manhole_cover, notice
from wayside.simulation.things import Thing

_BIN_PAINTS = {"recycle": "blue", "kitchen": "green", "hazard": "red", "general": "black"}
_STONES = {"divides_motor": (176, 176, 174), "divides_pedestrian": (200, 178, 164), "other": (104, 106, 110)}


def _reflective(thing: Thing) -> bool:
    return thing.attributes["reflective"] == "yes"


def cylindrical_bollard(thing: Thing) -> Mesh:
    radius_m, height_m = thing.size_m[0] / 2, thing.size_m[2]
    metal = thing.attributes["material"] == "metal"
    coat = paint(thing, PAINTS[thing.attributes["color"]], 0.6 if metal else 0.05)
    shaft = [(radius_m, z) for z in np.linspace(-0.05, height_m - radius_m, 9)]
    top = (
        arc(radius_m, height_m - radius_m, 15, 90)
        if metal
        else [(radius_m, height_m - 0.02), (radius_m - 0.02, height_m), (0, height_m)]
    )
    mesh = lathe(shaft + top, coat) + cylinder(radius_m + 0.025, -0.03, 0.025, coat)
    if metal:
        mesh += cylinder(radius_m + 0.008, 0.86 * height_m, 0.88 * height_m, coat)
    if _reflective(thing):
        band = Material(PAINTS["red"], retro=0.9) if thing.attributes["color"] == "white" else SHEETING
        for level in (0.6, 0.76):
            mesh += lathe([(radius_m + 0.003, level * height_m), (radius_m + 0.003, (level + 0.08) * height_m)], band)
    return crushed(mesh, thing)


def spherical_bollard(thing: Thing) -> Mesh:
    radius_m, height_m = thing.size_m[0] / 2, thing.size_m[2]
    colour = _STONES[thing.attributes["class"]]
    stone = Material(colour, cracked() if is_damaged(thing) else grain(0.06, 1.6), gloss=0.25)
    centre_m = height_m - radius_m
    mesh = lathe(arc(radius_m, centre_m), stone, 28) + cylinder(0.68 * radius_m, -0.08, 0.36 * radius_m, stone, 24)
    if _reflective(thing):
        mesh += lathe(arc(radius_m + 0.005, centre_m, 2, 22), Material(PAINTS["yellow"], retro=0.9), 28)
    if not is_damaged(thing):
        return mesh
    # A cap has been knocked off at a slant.
    slant = np.array([0.5, 0.35, 0.79])
    return mesh.warped(
        lambda points: points - (points @ slant - 0.79 * centre_m - 0.6 * radius_m).clip(0)[..., None] * slant
    )


def traffic_cone(thing: Thing) -> Mesh:
    width_m, _, height_m = thing.size_m
    plastic = paint(thing, PAINTS[thing.attributes["color"]], 0.25)
    mesh = block(width_m, width_m, 0.035, plastic if thing.seed % 2 else DARK)
    levels = [0.03, 0.16, 0.3, 0.46, 0.58, 0.78, 1]
    profile = [(0.37 * width_m * (1 - level) + 0.024 * level, level * height_m) for level in levels]
    for index in range(len(levels) - 1):
        mesh += lathe(profile[index : index + 2], SHEETING if _reflective(thing) and index in (2, 4) else plastic)
    return crushed(mesh, thing)


def fire_hydrant(thing: Thing) -> Mesh:
    """Drawn 1 m high, then scaled."""
    coat = paint(thing, PAINTS[thing.attributes["color"]])
    trim = Material((206, 206, 200), gloss=0.4) if thing.seed % 3 == 0 and not is_damaged(thing) else coat
    barrel = [(0.185, -0.03), (0.185, 0.05), (0.135, 0.055), (0.12, 0.13), (0.12, 0.42), (0.135, 0.5), (0.135, 0.72)]
    mesh = lathe([*barrel, (0.1, 0.72)], coat) + cylinder(0.1, 0.7, 0.71, DARK)
    for index in range(8):
        mesh += cylinder(0.015, 0.05, 0.08, coat, 6).moved(x=0.16).turned("z", 45 * index)
        mesh += tube([(0.118, 0, 0.15), (0.118, 0, 0.4)], 0.014, coat).turned("z", 45 * index)
    bonnet = cylinder(0.178, 0, 0.04, trim, 20) + lathe(arc(0.145, 0.05, -5, 90), trim)
    bonnet += cylinder(0.05, 0.18, 0.215, trim) + cylinder(0.03, 0.2, 0.28, trim, 5)
    mesh += (bonnet.moved(x=0.15).turned("y", -28).moved(x=-0.15) if is_damaged(thing) else bonnet).moved(z=0.72)
    for turn_deg, radius_m, reach_m, level_m in (
        (0, 0.088, 0.2, 0.52),
        (90, 0.06, 0.21, 0.58),
        (-90, 0.06, 0.21, 0.58),
    ):
        nozzle = cylinder(radius_m * 0.85, 0.1, reach_m - 0.03, coat)
        if is_damaged(thing):
            nozzle += cylinder(radius_m * 0.7, 0.1, reach_m - 0.028, DARK)
        else:
            nozzle += cylinder(radius_m, reach_m - 0.05, reach_m, trim) + cylinder(0.025, 0, reach_m + 0.04, trim, 5)
        chain = tube([(0, reach_m - 0.02, -radius_m), (0, 0.17, -0.2), (0, 0.13, -0.14)], 0.006, DARK)
        mesh += (nozzle.turned("x", -90) + chain).moved(z=level_m).turned("z", turn_deg)
    if thing.attributes["state"] == "not_working":
        tag = Material(texture=notice("OUT OF\nSERVICE", PAINTS["white"], PAINTS["black"], 0.3))
        mesh += slab(polygon(20, 0.34, 0.34), 0.01, Material(PAINTS["white"]), tag).moved(y=0.25, z=0.52)
        mesh += lathe([(0.19, 0.66), *arc(0.2, 0.8, -10, 90)], Material((22, 22, 24), grain(0.1), gloss=0.5), 9)
    return mesh.scaled(*[thing.size_m[2]] * 3)


def trash_bin(thing: Thing) -> Mesh:
    coat = paint(thing, PAINTS[_BIN_PAINTS[thing.attributes["class"]]], 0.25)
    mesh = crushed((_litter_bin if thing.attributes["fixed"] == "fixed" else _wheeled_bin)(thing, coat), thing)
    return mesh + _rubbish(thing) if thing.attributes["fullness"] == "full" else mesh


def _emblem(thing: Thing) -> Mesh:
    kind = thing.attributes["class"]
    text = {"recycle": "♻", "kitchen": "FOOD\nWASTE", "hazard": "☣", "general": "LITTER"}[kind]
    picture = notice(text, PAINTS[_BIN_PAINTS[kind]], PAINTS["white"], 0.36 if kind == "general" else 0.14)
    return panel(polygon(4, 0.24, 0.24, 45), Material(texture=picture))


def _litter_bin(thing: Thing, coat: Material) -> Mesh:
    radius_m, height_m = thing.size_m[0] / 2, thing.size_m[2]
    covered = thing.attributes["lid"] == "closed"
    rim_m = height_m * (0.74 if covered else 1)
    mesh = lathe([(radius_m * 0.9, z) for z in np.linspace(0, rim_m, 6)], DARK) + cylinder(
        radius_m, -0.02, 0.07, coat, 20
    )
    for index in range(18):
        slat = lathe([(radius_m * 0.96, z) for z in np.linspace(0.05, rim_m, 6)], coat, 1, turns=0.043)
        mesh += slat.turned("z", 20 * index)
    mesh += lathe([(radius_m, rim_m - 0.08), (radius_m, rim_m), (radius_m * 0.8, rim_m)], coat)
    if covered:
        dome = lathe([(0, 0), *arc(radius_m, 0, 0, 90)], coat).scaled(1, 1, 0.1 * height_m / radius_m)
        mesh += dome.moved(z=0.9 * height_m)
        for index in range(4):
            mesh += lathe([(radius_m * 0.96, rim_m), (radius_m * 0.96, 0.9 * height_m)], coat, 2, 0.08).turned(
                "z", 30 + 90 * index
            )
    return mesh + _emblem(thing).moved(y=radius_m * 0.98, z=0.55 * rim_m)


def _wheeled_bin(thing: Thing, coat: Material) -> Mesh:
    width_m, depth_m, height_m = thing.size_m
    rim_m = height_m - 0.06
    plan = (
        np.array([(1, 0.8), (0.8, 1), (-0.8, 1), (-1, 0.8), (-1, -0.85), (1, -0.85), (1, 0.8)]) * (width_m, depth_m) / 2
    )
    body = [
        *zip(np.linspace(0.74, 0.93, 6), np.linspace(0.03, rim_m - 0.07, 6), strict=True),
        (1, rim_m - 0.06),
        (1, rim_m),
        (0.9, rim_m),
    ]
    mesh = sheet(np.array([np.insert(plan * scale, 2, z, axis=1) for scale, z in body]), coat)
    mesh += block(width_m * 0.84, depth_m * 0.74, 0.01, DARK).moved(y=0.02, z=rim_m - 0.1)
    hinge_m = -0.43 * depth_m
    lid = block(width_m * 1.02, depth_m * 0.95, 0.035, coat) + block(width_m * 0.8, depth_m * 0.7, 0.06, coat)
    open_deg = 0 if thing.attributes["lid"] == "closed" else 62 if thing.attributes["fullness"] == "full" else 100
    mesh += lid.moved(y=depth_m * 0.47).turned("x", open_deg).moved(y=hinge_m, z=rim_m)
    mesh += tube([(-0.4 * width_m, hinge_m - 0.05, rim_m), (0.4 * width_m, hinge_m - 0.05, rim_m)], 0.018, coat)
    for side in (-1, 1):
        mesh += cylinder(0.12, -0.025, 0.025, DARK).turned("y", 90).moved(side * 0.45 * width_m, -0.3 * depth_m, 0.12)
    return mesh + _emblem(thing).turned("x", -4).moved(y=0.445 * depth_m, z=0.58 * height_m)


def _rubbish(thing: Thing) -> Mesh:
    width_m, _, height_m = thing.size_m
    random, colours = np.random.default_rng(thing.seed), Random(thing.seed)
    shades = [(24, 24, 26), (236, 236, 232), (236, 236, 232), (182, 142, 96), (70, 130, 200), (210, 60, 50)]

    def bag(radius_m: float) -> Mesh:
        ball = lathe(arc(radius_m, 0), Material(colours.choice(shades), grain(0.06), gloss=0.5), 8)
        return ball.warped(lambda points: points * (1 + 0.2 * np.sin(points[..., ::-1] * 60)))

    spots = random.uniform((-0.33, -0.33, -0.03), (0.33, 0.4, 0.17), (11, 3)) * (width_m, width_m, 1)
    heap = merged(bag(random.uniform(0.08, 0.15)).moved(*spot) for spot in spots).moved(z=height_m)
    scraps = random.uniform((-0.42, 0.2, 0.04), (0.42, 0.5, 0.05), (9, 1, 3)) + random.normal(
        0, (0.05, 0.05, 0.015), (9, 3, 3)
    )
    return heap + facets(scraps, Material(PAINTS["white"]))


def manhole(thing: Thing) -> Mesh:
    shape, pattern, safety = (thing.attributes[name] for name in ("shape", "pattern", "safety"))
    width_m, _, height_m = thing.size_m
    iron = Material(texture=manhole_cover(shape, pattern, safety), gloss=0.1 * (safety != "missing"))
    sides, start_deg = (32, 0) if shape == "circle" else (4, 45)
    outline = polygon(sides, width_m, width_m, start_deg)
    mesh = panel(outline, iron)
    if safety == "missing":
        mesh += panel(outline * 0.8, Material(texture=iron.texture, sunken_m=0.5), outline).moved(y=0.002)
    return mesh.turned("x", 90).moved(z=height_m).turned("z", 90 * (thing.seed % 4))
