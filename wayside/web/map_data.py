"""Every asset as a few columns, which the browser filters and draws by itself."""

import numpy as np
from nicegui import json

from wayside.agents.inspector.desk import Desk
from wayside.core.arrays import Floats, Mask
from wayside.inventory.scene import Scene
from wayside.survey.coordinates import convert

METRES_PER_DEGREE = 111_319.49  # at the equator, where a local frame is drawn
COLOURS = ["#1f77b4", "#e08a00", "#2ca02c", "#9467bd", "#8c564b", "#d62728", "#17becf", "#555555", "#e377c2", "#9a9b12"]


def colour_of(scene: Scene, category: str) -> str:
    return COLOURS[list(scene.schema.categories).index(category) % len(COLOURS)]


def filters(scene: Scene) -> dict[str, Mask]:
    table = scene.table
    return {
        "All standing": scene.present,
        "With defects": scene.present & (scene.bookkeeping["defects"] != "").to_numpy(bool),
        "To review": scene.present & (table["status"] == "review").to_numpy(bool),
        "New, changed or moved": scene.present & table["change"].isin(["new", "changed", "moved"]).to_numpy(bool),
        "Missing": (table["change"] == "missing").to_numpy(bool),
        "Rejected": (table["status"] == "rejected").to_numpy(bool),
    }


def map_json(desk: Desk) -> str:
    return desk.current("map", lambda: _map_json(desk.scene))


def _map_json(scene: Scene) -> str:
    latitudes, longitudes = _degrees(scene, scene.xy).T
    flags = sum(mask.astype(int) << bit for bit, mask in enumerate(filters(scene).values()))
    return json.dumps(
        {
            "ids": scene.ids.tolist(),
            "lat": latitudes.tolist(),
            "lng": longitudes.tolist(),
            "category": scene.labels("category").codes.tolist(),
            "flags": np.asarray(flags).tolist(),
            "colours": [colour_of(scene, name) for name in scene.categories],
            "route": _degrees(scene, scene.route_xy).tolist(),
        }
    )


def _degrees(scene: Scene, xy: Floats) -> Floats:
    if scene.crs.metric and len(xy):
        return scene.crs.to_wgs84(np.column_stack([xy, np.zeros(len(xy))]))[:, 1::-1].round(8)
    return ((xy - _middle(scene))[:, ::-1] / METRES_PER_DEGREE).round(8)


def from_degrees(scene: Scene, latitudes_longitudes: Floats) -> Floats:
    """Where in the inventory's metric system the map draws these."""
    if not scene.crs.metric:
        return latitudes_longitudes[:, ::-1] * METRES_PER_DEGREE + _middle(scene)
    places = np.column_stack([latitudes_longitudes[:, ::-1], np.zeros(len(latitudes_longitudes))])
    return convert(places, "EPSG:4326", scene.crs.metric)[:, :2]


def _middle(scene: Scene) -> Floats:
    return np.median(scene.xy, axis=0) if len(scene) else np.zeros(2)
