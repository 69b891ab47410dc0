"""Signs, street lights, signals, cameras, and the posts that carry them."""

from random import Random

import numpy as np
import shapely

from wayside.simulation.figures.materials import CONCRETE, DARK, GLASS, PAINTS, STEEL, foliage, is_damaged, paint
from wayside.simulation.figures.mesh import Material, Mesh, arc, block, cylinder, lathe, panel, polygon, slab, tube
from wayside.simulation.figures.pictures import lens, plate_outline, sign_face
from wayside.simulation.figures.textures import grain
from wayside.simulation.things import Thing

PLATE_BACK = Material((150, 153, 156), grain(0.03), gloss=0.15)


def mounted(mesh: Mesh, thing: Thing) -> Mesh:
    """Takes a figure that is centred on the origin to its place on the post."""
    return mesh.moved(*thing.offset_m, thing.lift_m + thing.size_m[2] / 2)


def post(thing: Thing) -> Mesh:
    radius_m, arm_m, height_m = thing.size_m[1] / 2, thing.size_m[0] - thing.size_m[1], thing.size_m[2]
    mesh = cylinder(radius_m, -0.1, height_m, STEEL, 12)
    if arm_m:
        mesh += tube([(0, 0, height_m - 0.03), (arm_m, 0, height_m - 0.03)], radius_m * 0.55, STEEL)
    return mesh


def bare_pole(thing: Thing) -> Mesh:
    material = CONCRETE if thing.seed % 2 else Material((112, 88, 66), grain(0.07))
    return lathe([(0.11, -0.1), (0.075, thing.size_m[2]), (0, thing.size_m[2])], material, 12)


def traffic_sign(thing: Thing) -> Mesh:
    width_m, depth_m, height_m = thing.size_m
    faded = thing.attributes.get("surface") == "faded"
    retro = 0.0 if thing.kind == "sign_picture" else 0.45 if faded else 0.92
    front = Material(texture=sign_face(thing.style, faded, is_damaged(thing)), gloss=0.08, retro=retro)
    outline = plate_outline(thing.style, width_m, height_m)
    if not is_damaged(thing):
        return mounted(slab(outline, depth_m, PLATE_BACK, front), thing)
    # One side is folded back along an upright crease.
    side = 1 if thing.seed % 2 else -1
    crease_m, mesh = side * 0.16 * width_m, Mesh()
    for towards, fold_deg in ((-side, 0), (side, -48 * side)):
        half = shapely.Polygon(outline) & shapely.box(crease_m, -9, 9 * towards, 9)
        part = slab(shapely.get_coordinates(half)[:-1], depth_m, PLATE_BACK, front, outline)
        mesh += part.moved(x=-crease_m).turned("z", fold_deg).moved(x=crease_m)
    return mounted(mesh, thing)


def street_light(thing: Thing) -> Mesh:
    height_m, reach_m = thing.size_m[2], thing.offset_m[1] + thing.size_m[1] / 2
    coat = paint(thing, Random(thing.seed).choice([(160, 164, 168), (160, 164, 168), (58, 66, 66)]))
    neck_m = height_m - 0.75
    mesh = lathe([(0.16, -0.1), (0.16, 0.05), (0.1, 0.07), (0.1, 1.1), (0.08, 1.2), (0.048, neck_m)], coat, 14)
    sweep = np.linspace(0, np.pi / 2, 7)
    curve = np.column_stack([0 * sweep, (reach_m - 0.7) * (1 - np.cos(sweep)), neck_m + 0.65 * np.sin(sweep)])
    lit = thing.attributes["state"] == "on"
    bowl = Material((255, 240, 190), glows=True) if lit else Material((206, 210, 208), gloss=0.7)
    shell = lathe([(0, -0.02), (0.18, -0.02), *arc(0.18, 0, 0, 90)], coat, 16).scaled(1, 2.1, 0.55).moved(y=0.36)
    lantern = shell + lathe(arc(0.14, 0, -90, 0), bowl, 14).scaled(1, 1.8, 0.8).moved(y=0.42)
    arms = int(thing.attributes["arms"])
    for index in range(arms):
        # A broken lantern has lost its bowl, and hangs from the arm.
        head = shell.turned("x", -72) if is_damaged(thing) and index == 0 else lantern
        mesh += (tube(curve, 0.04, coat) + head.moved(*curve[-1])).turned("z", 360 * index / arms)
    if thing.attributes["solar"] == "yes":
        cells = Material((24, 40, 92), gloss=0.6)
        mesh += block(0.7, 0.04, 0.8, cells).turned("x", -50).moved(y=-0.5, z=neck_m - 0.1)
        mesh += block(0.3, 0.22, 0.4, coat).moved(y=-0.14, z=neck_m - 0.8)
    return mesh


def signal_light(thing: Thing) -> Mesh:
    width_m, depth_m, height_m = thing.size_m
    state, random = thing.attributes, Random(thing.seed)
    case = paint(thing, random.choice([(30, 31, 33), (30, 31, 33), (226, 172, 24)]), 0.2)
    walking = state["type"] == "pedestrian"
    lamps = [(colour, "walker" if walking else "disc") for colour in ("red", "yellow", "green")[:: 1 + walking]]
    countdown = [(state["color"] or "red", str(random.randint(10, 39)))]
    lamps = {"light_only": lamps, "integrated": lamps + countdown, "timer_only": countdown}[state["device"]]
    pitch_m, front_m = height_m / len(lamps), 0.02
    hood = lathe([(0.135, 0), (0.135, depth_m / 2 - front_m)], DARK, 10, turns=0.56).turned("z", 169).turned("x", -90)
    mesh = Mesh()
    for index, (colour, shows) in enumerate(lamps):
        broken = is_damaged(thing) and index == len(lamps) - 1
        lit = colour == state["color"]
        glass = Material(texture=lens(colour, lit, shows), glows=lit, gloss=0.3 * (not lit))
        door = panel(polygon(20, 0.25, 0.25), glass).moved(y=0.004) + hood
        body = slab(polygon(4, width_m, pitch_m - 0.012, 45), depth_m / 2 + front_m, case)
        section = body.moved(y=(front_m - depth_m / 2) / 2) + door.moved(y=front_m)
        if broken:
            section = section.moved(z=-pitch_m / 2).turned("y", 32).turned("z", 25).moved(z=pitch_m / 2)
        mesh += section.moved(z=height_m / 2 - (index + 0.5) * pitch_m)
    return mounted(mesh, thing)


def surveillance_camera(thing: Thing) -> Mesh:
    case = paint(thing, PAINTS["white"] if thing.attributes["scene"] == "traffic" else (204, 202, 192))
    if thing.attributes["shape"] == "dome":
        mesh = lathe([(0.11, -0.07), (0.15, -0.07), (0.15, 0.02), (0.12, 0.1), (0.045, 0.15), (0.04, 0.2)], case)
        mesh += lathe(arc(0.125, -0.07, -90, 0), Material((16, 18, 22), gloss=1.0))
    else:
        eye = (cylinder(0.058, 0, 0.012, STEEL) + cylinder(0.048, 0, 0.02, GLASS)).turned("x", -90)
        housing = block(0.17, 0.44, 0.15, case, DARK) + eye.moved(y=0.22, z=0.075)
        housing += block(0.2, 0.56, 0.04, case).moved(y=0.04, z=0.135)
        mesh = housing.moved(z=-0.05).turned("x", -12) + cylinder(0.03, -0.15, -0.04, case)
    if is_damaged(thing):
        mesh = mesh.turned("x", -55).turned("y", 25) + tube(
            [(0, 0, 0), (0.1, 0, -0.26), (0.04, 0.05, -0.36)], 0.009, DARK
        )
    if thing.attributes["occlusion"] == "yes":
        ivy = np.array([(0.03, 0.2, 0), (0.12, 0.1, -0.05), (-0.12, 0.05, 0.05)])
        mesh += foliage(ivy, 0.16, 120, 0.05, np.random.default_rng(thing.seed))
    return mounted(mesh, thing)
