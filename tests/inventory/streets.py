"""A straight street along +x, built by hand so that each test shows exactly what is there."""

import laspy
import numpy as np
from PIL import Image

from wayside.agents.updating import record_survey
from wayside.core.records import Asset, Finding, Measurement, Observation, Status, View
from wayside.knowledge_base.schema import load_schema
from wayside.survey.fingerprint import fingerprint
from wayside.survey.readers import read_survey
from wayside.survey.tiles import open_cloud

SCHEMA = load_schema()
MODELS = {"vlm": "first"}
UTM = np.array([500_000.0, 4_000_000.0, 0])
# Width, height and the centre's height.
SIZES = {
    "traffic_sign": (0.7, 0.7, 2.6),
    "street_light": (0.2, 8, 4),
    "cylindrical_bollard": (0.2, 1, 0.5),
    "fire_hydrant": (0.4, 0.8, 0.4),
    "trash_bin": (0.6, 1, 0.5),
    "manhole": (0.8, 0.02, 0),
    "traffic_cone": (0.3, 0.7, 0.35),
}


def asset(category, x, y=6, *, z=None, lean=None, status=Status.VERIFIED, confidence=0.95, **attributes):
    """An attribute written "?value" is unknown, with that best guess."""
    width, height, centre = SIZES[category]
    sizes = {"width_m": width, "height_m": height, "centre_height_m": z or centre, "point_count": 200, "lean_deg": lean}
    return Asset(
        id=f"{category}@{x},{y}",
        category=category,
        position=UTM + np.array([x, y, z or centre]),
        status=status,
        observations=[Observation(image="0.jpg", xyxy=(10, 20, 30, 60))],
        measurements={name: Measurement(value=value) for name, value in sizes.items() if value is not None},
        attributes={
            name: Finding(value=None if value[0] == "?" else value, confidence=confidence, best_guess=value.strip("?"))
            for name, value in attributes.items()
        },
    )


def with_crop(found, out, pixels):
    (out / "evidence").mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(out / "evidence" / f"{found.id}.png")
    found.views = [
        View(image="0.jpg", xyxy=(10, 20, 30, 60), range_m=9, bearing_deg=0, crop=f"evidence/{found.id}.png")
    ]
    return found


def block(low, high, step=0.08):
    axes = [np.linspace(start, end, int((end - start) / step) + 1) for start, end in zip(low, high, strict=True)]
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)


def body(found):
    half = np.array([found.measured("width_m"), 0, found.measured("height_m")]) / 2
    return block(found.position - UTM - half, found.position - UTM + half, 0.04)


def drive(folder, *, points=None, crs="EPSG:32610", origin=UTM, date="2026-03-06"):
    """A 40 m survey. With `points`, it has a cloud of those and the ground."""
    folder.mkdir(parents=True)
    system = f'crs = "{crs}"' if crs else ""
    camera = '[cameras.top]\nmodel = "equirectangular"\nwidth = 400\nheight = 200'
    (folder / "survey.toml").write_text(f'name = "{folder.name}"\ndate = {date}\n{system}\n{camera}\n')
    poses = [f"{n}.jpg,{origin[0] + 5 * n},{origin[1]},2.4,90,0,0" for n in range(9)]
    (folder / "poses.csv").write_text("\n".join(["image,x,y,z,heading,pitch,roll", *poses]))
    # The score makes each drive's content its own.
    score = sum(folder.name.encode()) / 10_000
    (folder / "detections.csv").write_text(f"image,category,x1,y1,x2,y2,score\n0.jpg,manhole,1,1,9,9,{score}\n")
    if points is not None:
        header = laspy.LasHeader(point_format=0)
        header.scales, header.offsets = np.full(3, 0.001), origin
        cloud = laspy.LasData(header)
        cloud.xyz = np.concatenate([block((-5, -2, 0), (45, 12, 0), 0.15), *points]) + origin
        (folder / "clouds").mkdir()
        cloud.write(folder / "clouds" / "street.las")
    return read_survey(folder)


def record(out, survey, assets, *, models=MODELS, notes=(), replace=False):
    cloud = open_cloud(survey, survey.folder.with_name(f"{survey.name}-tiles"))
    return record_survey(out, survey, fingerprint(survey).whole, assets, cloud, SCHEMA, models, notes, replace)


def changes(inventory):
    table = inventory.table()
    return dict(zip(table["id"], table["change"], strict=True))
