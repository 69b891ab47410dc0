"""Drives through the street in 3D: takes the images, and finds by ray casting what each of them shows."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from wayside.core.arrays import Floats
from wayside.core.progress import track
from wayside.simulation import boxes, layout
from wayside.simulation.drive import Drive
from wayside.simulation.figures.ground import ground
from wayside.simulation.lidar import write_cloud
from wayside.simulation.orthophoto import write_orthophoto
from wayside.simulation.render import Viewpoint, render, sun_direction
from wayside.simulation.scenario import Scenario
from wayside.simulation.scene import Scene, figures
from wayside.simulation.things import Thing, place
from wayside.survey.survey import Survey

LEAST_VISIBLE_SHARE = 0.35
JPEG_QUALITY = 75
_SAMPLES = 200
_ONE_SIDED = ("traffic_sign", "signal_light")


def capture(street: layout.Street, route: Drive, scenario: Scenario) -> boxes.Sightings:
    """Writes the images and clouds that the scenario asks for into the survey's folder."""
    survey, things = route.survey, street.things
    meshes, backdrop = figures(things, street.road), ground(street.road, scenario.seed)
    still = Scene([*meshes, backdrop])
    sun, random = sun_direction(scenario.generator("sun")), scenario.generator("samples")
    if scenario.cloud:
        write_cloud(survey.folder / "clouds", still, things, street.road, survey, scenario)
    if scenario.orthophoto:
        # It is flown on another day, when no car stands on a manhole.
        uncovered = [mesh for mesh, thing in zip(meshes, things, strict=True) if thing.style != layout.COVERING]
        write_orthophoto(survey.folder / "orthophoto.tif", Scene([*uncovered, backdrop]), street.road, survey, sun)
    if scenario.images:
        (survey.folder / "images").mkdir()

    parts = []
    for frame in track(range(len(survey)), "Simulating"):
        on_the_road = scenario.decoys and survey.camera_index[frame] == 0
        moving = layout.lorry_ahead(route.along_m[frame], route.left_m[frame]) if on_the_road else []
        scene = Scene([*meshes, *figures(moving, street.road), backdrop]) if moving else still
        parts.append(_sight(scene, things + moving, street, survey, frame, random))
        if scenario.images:
            image = render(scene, Viewpoint.of_frame(survey, frame), sun, parts[-1].xyxy)
            Image.fromarray(image).save(
                survey.folder / "images" / survey.images[frame], quality=JPEG_QUALITY, optimize=True
            )
    return boxes.Sightings.join(parts)


def _sight(
    scene: Scene,
    things: Sequence[Thing],
    street: layout.Street,
    survey: Survey,
    frame: int,
    random: np.random.Generator,
) -> boxes.Sightings:
    """Each box holds the visible part of an asset or a decoy."""
    eye, placed = survey.positions[frame], place(things, street.road)
    wanted = np.array([thing.is_asset or bool(thing.mimics) for thing in things])
    near = np.flatnonzero(wanted & (np.linalg.norm(placed.centre - eye, axis=1) <= boxes.RANGE_M))
    xyxy, clarity = np.full((len(near), 4), np.nan), np.zeros(len(near))
    for row, owner in enumerate(near.tolist()):
        triangles = scene.triangles[slice(*np.searchsorted(scene.owner, [owner, owner + 1]))]
        points = np.vstack([_scatter(triangles, random), triangles.reshape(-1, 3)])
        hits = scene.cast(eye, points - eye)  # ranges come as shares of the way to each point
        visible = hits.range_m > 0.999
        visible[~visible] = scene.owner[hits.triangle[~visible]] == owner
        clarity[row] = visible[:_SAMPLES].mean()
        if clarity[row] >= LEAST_VISIBLE_SHARE:
            xyxy[row] = boxes.enclose(survey, np.array([frame]), points[None, visible])[0]
        if things[owner].kind in _ONE_SIDED:
            towards = eye - placed.centre[owner]
            clarity[row] *= max(0, placed.world_from_thing[owner, :, 1] @ towards / np.linalg.norm(towards))
    return boxes.Sightings.of(things, np.full(len(near), frame), near, xyxy, clarity)


def _scatter(triangles: Floats, random: np.random.Generator) -> Floats:
    """Points spread evenly over a surface."""
    areas = np.linalg.norm(np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]), axis=1)
    chosen = triangles[random.choice(len(triangles), _SAMPLES, p=areas / areas.sum(dtype=float))]
    return np.einsum("nk,nkj->nj", random.dirichlet(np.ones(3), _SAMPLES), chosen)
