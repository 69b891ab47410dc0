"""Draws the size, attributes and defects of one piece of street furniture.

Each function furnishes the right-hand footway; the layout turns its result round for the left.
"""

from collections.abc import Callable
from random import Random

from wayside.simulation.signs import FACES, MAIN_FACES, PLATE_FACES
from wayside.simulation.things import Site, Thing

TO_TRAFFIC_DEG = 180
TO_ROAD_DEG = -90
TILT_DEG = {
    "traffic_sign": (11, 18),
    "street_light": (8, 12),
    "cylindrical_bollard": (14, 28),
    "traffic_cone": (20, 35),
    "spherical_bollard": (20, 30),
}
# The attribute values that each category's defects set, apart from a tilt.
FAULTS = {
    "traffic_sign": [("surface", "faded"), ("condition", "damaged")],
    "signal_light": [("condition", "damaged")],
    "street_light": [("condition", "damaged")],
    "surveillance_camera": [("condition", "damaged"), ("occlusion", "yes")],
    "cylindrical_bollard": [("condition", "damaged")],
    "fire_hydrant": [("condition", "damaged"), ("state", "not_working")],
    "trash_bin": [("fullness", "full"), ("fullness", "full"), ("condition", "damaged")],
    "manhole": [("safety", "broken"), ("safety", "missing")],
    "traffic_cone": [("condition", "damaged")],
    "spherical_bollard": [("condition", "damaged")],
}
_SOUND = {"condition": "intact"}
_UPRIGHT = _SOUND | {"posture": "upright"}


def _post(height_m: float, width_m: float, turn_deg: float, arm_m: float = 0) -> Thing:
    """An arm runs along the post's own x, and makes up the rest of its width."""
    return Thing("post", (width_m + arm_m, width_m, height_m), offset_m=(arm_m / 2, 0), turn_deg=turn_deg)


def plate(face: str, width_m: float) -> Thing:
    kind, colour, shape, aspect = FACES[face][:4]
    attributes = _UPRIGHT | {"type": kind, "color": colour, "shape": shape, "surface": "clear"}
    return Thing("traffic_sign", (width_m, 0.02, width_m * aspect), attributes, face)


def sign(random: Random) -> Site:
    faces = [random.choice(MAIN_FACES)]
    if random.random() < 0.35:
        faces.insert(0, random.choice(PLATE_FACES if random.random() < 0.6 else MAIN_FACES))
    turn_deg, lift_m, width_m = (
        TO_TRAFFIC_DEG + random.uniform(-4, 14),
        random.uniform(2.15, 2.4),
        random.uniform(0.6, 0.85),
    )
    plates = [plate(face, width_m * FACES[face].scale) for face in faces]
    for each in plates:
        each.lift_m, each.turn_deg, each.offset_m = lift_m, turn_deg, (0, 0.055)
        lift_m += each.size_m[2] + 0.06
    return [*plates, _post(lift_m - 0.1, 0.07, turn_deg)]


def street_light(random: Random) -> Site:
    arms, reach_m = random.choices("123", (7, 3, 1))[0], random.uniform(1.1, 1.7)
    attributes = _UPRIGHT | {"arms": arms, "state": "off", "solar": "yes" if random.random() < 0.2 else "no"}
    behind_m = {"1": 0.1, "2": reach_m, "3": reach_m / 2}[arms]
    size_m = (reach_m * 1.73 if arms == "3" else 0.36, reach_m + behind_m, random.uniform(6, 9))
    return [Thing("street_light", size_m, attributes, offset_m=(0, (reach_m - behind_m) / 2), turn_deg=TO_ROAD_DEG)]


def signal(random: Random) -> Site:
    def head(kind: str, lift_m: float, offset_m: tuple[float, float], turn_deg: float) -> Thing:
        device = random.choices(("light_only", "integrated", "timer_only"), (8, 2, 1))[0]
        lamps = {"light_only": 0, "integrated": 1, "timer_only": -9}[device] + (3 if kind == "motor" else 2)
        attributes = _SOUND | {"type": kind, "device": device, "state": "on", "color": "red"}
        size_m = (0.38, 0.42, 0.35 * max(lamps, 1))
        return Thing("signal_light", size_m, attributes, "", lift_m, offset_m, turn_deg)

    if random.random() < 0.4:
        arm_m = random.uniform(3, 4.2)
        return [head("motor", 4.9, (arm_m - 0.1, 0.28), TO_TRAFFIC_DEG), _post(5.5, 0.2, TO_TRAFFIC_DEG, arm_m)]
    heads = [head("motor", random.uniform(2.9, 3.2), (0, 0.28), TO_TRAFFIC_DEG)]
    if random.random() < 0.5:
        heads.append(head("pedestrian", 1.9, (0, 0.28), TO_ROAD_DEG))
    return [*heads, _post(heads[0].lift_m + heads[0].size_m[2], 0.12, TO_TRAFFIC_DEG)]


def camera(random: Random) -> Site:
    shape, scene = random.choice(("dome", "box", "box")), random.choice(("traffic", "security"))
    lift_m, arm_m = (random.uniform(4.4, 5.2), 1.3) if scene == "traffic" else (random.uniform(3.1, 3.8), 0.55)
    size_m = (0.3, 0.3, 0.4) if shape == "dome" else (0.2, 0.56, 0.26)
    attributes = _SOUND | {"shape": shape, "scene": scene, "occlusion": "no"}
    body = Thing("surveillance_camera", size_m, attributes, "", lift_m, (arm_m, 0), TO_TRAFFIC_DEG)
    # A dome hangs from the arm, and a box stands on it.
    return [body, _post(lift_m + (size_m[2] + 0.03 if shape == "dome" else 0), 0.11, TO_TRAFFIC_DEG, arm_m)]


def bollard(random: Random) -> Site:
    colour = random.choice(("red", "yellow", "black", "black", "white", "grey"))
    material = "metal" if colour == "black" or random.random() < 0.5 else "non_metal"
    width_m = random.uniform(0.11, 0.16) if material == "metal" else random.uniform(0.17, 0.24)
    attributes = _UPRIGHT | {"color": colour, "material": material, "reflective": random.choice(("yes", "yes", "no"))}
    return [Thing("cylindrical_bollard", (width_m, width_m, random.uniform(0.75, 1.1)), attributes)]


def hydrant(random: Random) -> Site:
    height_m = random.uniform(0.7, 0.95)
    attributes = _SOUND | {"color": random.choice(("red", "red", "yellow")), "state": "in_use"}
    return [Thing("fire_hydrant", (height_m * 0.5, height_m * 0.46, height_m), attributes, turn_deg=TO_ROAD_DEG)]


def trash_bin(random: Random) -> Site:
    fixed, scale = random.choice(("fixed", "mobile")), random.uniform(0.92, 1.1)
    attributes = _SOUND | {
        "class": random.choice(("recycle", "kitchen", "hazard", "general")),
        "lid": random.choice(("no_lid", "closed") if fixed == "fixed" else ("closed", "closed", "open")),
        "fullness": "empty",
        "fixed": fixed,
    }
    width_m, depth_m, height_m = (0.54, 0.54, 0.92) if fixed == "fixed" else (0.58, 0.7, 1.05)
    size_m = (width_m * scale, depth_m * scale, height_m * scale)
    return [Thing("trash_bin", size_m, attributes, turn_deg=TO_ROAD_DEG + random.uniform(-20, 20))]


def manhole(random: Random) -> Site:
    width_m = random.uniform(0.7, 0.9)
    attributes = {
        "shape": random.choice(("circle", "circle", "square")),
        "pattern": random.choice(("rain", "sewage", "power", "other")),
        "safety": "intact",
    }
    return [Thing("manhole", (width_m, width_m, 0.015), attributes)]


def cone(random: Random) -> Site:
    height_m = random.uniform(0.55, 0.8)
    colour = random.choices(("orange", "red", "yellow", "blue"), (6, 3, 1, 1))[0]
    attributes = _UPRIGHT | {"color": colour, "reflective": random.choice(("yes", "yes", "yes", "no"))}
    return [Thing("traffic_cone", (height_m * 0.52, height_m * 0.52, height_m), attributes)]


def ball(random: Random) -> Site:
    width_m = random.uniform(0.45, 0.62)
    role = random.choice(("divides_motor", "divides_pedestrian", "other"))
    attributes = _UPRIGHT | {"class": role, "reflective": "yes" if random.random() < 0.3 else "no"}
    return [Thing("spherical_bollard", (width_m, width_m, width_m * 1.1), attributes)]


def tree(random: Random) -> Site:
    width_m = random.uniform(2.6, 3.8)
    return [Thing("tree", (width_m, width_m, random.uniform(6, 8)))]


def hoarding(random: Random) -> Site:
    face, width_m = random.choice(MAIN_FACES), random.uniform(0.7, 0.9)
    size_m = (width_m, 0.004, width_m * FACES[face].aspect)
    turn_deg = TO_ROAD_DEG - random.uniform(0, 25)
    picture = Thing("sign_picture", size_m, {}, face, 2.0, (0.85, 0.065), turn_deg, mimics="traffic_sign")
    return [picture, Thing("hoarding", (3.4, 0.12, 2.2), lift_m=1.3, turn_deg=turn_deg)]


def business_board(random: Random) -> Site:
    size_m = (random.uniform(0.8, 1.1), 0.1, random.uniform(0.6, 0.8))
    board = Thing("business_board", size_m, lift_m=2.3, turn_deg=TO_TRAFFIC_DEG, mimics="traffic_sign")
    return [board, _post(2.3, 0.09, TO_TRAFFIC_DEG)]


def bare_pole(random: Random) -> Site:
    return [Thing("bare_pole", (0.22, 0.22, random.uniform(5, 8)), mimics="street_light")]


def guarded_sapling(random: Random) -> Site:
    guard = Thing("tree_guard", (0.5, 0.5, random.uniform(1, 1.4)), mimics="trash_bin")
    return [guard, Thing("tree", (1.3, 1.3, random.uniform(3.2, 4)))]


Maker = Callable[[Random], Site]


def tilt(site: Site, random: Random) -> None:
    lean_deg, towards_deg = random.uniform(*TILT_DEG[site[0].kind]), random.uniform(0, 360)
    for thing in site:
        thing.lean_deg, thing.lean_towards_deg = lean_deg, towards_deg
        if "posture" in thing.attributes:
            thing.attributes["posture"] = "tilted"


def spoil(thing: Thing, random: Random) -> None:
    """Gives an asset one of its category's defects."""
    name, value = random.choice(FAULTS[thing.kind])
    thing.attributes[name] = value
    if value == "full" and thing.attributes["lid"] == "closed":
        thing.attributes["lid"] = "open" if thing.attributes["fixed"] == "mobile" else "no_lid"


def switch_lamps(thing: Thing, random: Random) -> None:
    """Draws the states that differ from one visit to the next."""
    if thing.kind == "street_light":
        thing.attributes["state"] = (
            "on" if random.random() < 0.15 and "damaged" not in thing.attributes.values() else "off"
        )
    elif thing.kind == "signal_light":
        lit = random.random() < 0.88
        colours = (
            ("red", "green", "red", "green", "yellow") if thing.attributes["type"] == "motor" else ("red", "green")
        )
        thing.attributes |= {"state": "on" if lit else "off", "color": random.choice(colours) if lit else ""}
