"""Storing, updating, deciding and writing, each against the plainest way to move the same data."""

import datetime
from collections import deque
from pathlib import Path

import numpy as np
import pandas as pd

from wayside.agents.decision import decide
from wayside.agents.updating import record_survey
from wayside.core.cameras import Equirectangular
from wayside.core.records import Asset, Check, Finding, Measurement, Observation, Status
from wayside.core.rotations import from_angles
from wayside.core.settings import Settings
from wayside.evals.benchmarks.timing import Timing, seconds
from wayside.inventory.exports import export
from wayside.inventory.outputs import write_outputs
from wayside.inventory.register import import_register
from wayside.inventory.store import Inventory
from wayside.knowledge_base.schema import Schema, load_schema
from wayside.survey.coordinates import CoordinateSystem
from wayside.survey.survey import Survey

GAP_M = 5.0
BOXES_EACH = 10
DEFECT_SHARE = 0.02  # of the findings that can show one
STREET_M = 5000.0
ORIGIN = np.array([500_000.0, 4_000_000.0, 0])
SYSTEM = "EPSG:32631"


def benchmark_inventory(folder: Path, large: bool) -> list[Timing]:
    count, schema, out = 100_000 if large else 2_000, load_schema(), folder / "inventory"
    assets, survey = _assets(count, schema), _survey(count, folder)

    def record(fingerprint: str) -> float:
        return seconds(lambda: record_survey(out, survey, fingerprint, assets, None, schema, {}))

    as_json = "writing the assets as JSON", seconds(lambda: deque((each.model_dump_json() for each in assets), 0))
    timings = [
        Timing(f"store a first survey of {count:,} assets", record("first"), *as_json),
        Timing(f"compare and store a second survey of {count:,} assets", record("second"), *as_json),
    ]
    inventory, sheet = Inventory(out), out / "assets.csv"
    timings += [
        Timing(f"decide on {count:,} assets", seconds(lambda: decide(inventory, Settings())), *as_json),
        Timing(f"write the four outputs of {count:,} assets", seconds(lambda: write_outputs(inventory)), *as_json),
    ]
    as_csv = "pandas reading assets.csv", seconds(lambda: pd.read_csv(sheet, low_memory=False))
    jobs = {
        "load the table": inventory.table,
        "export a GeoPackage": lambda: export(inventory, "gpkg"),
        "import a register": lambda: import_register(sheet, folder / "imported", schema, crs=SYSTEM),
    }
    return timings + [Timing(f"{name} of {count:,} assets", seconds(job), *as_csv) for name, job in jobs.items()]


def _places(count: int) -> np.ndarray:
    """Along parallel streets, 100 m apart."""
    street, along_m = np.divmod(GAP_M * np.arange(count), STREET_M)
    return np.column_stack([along_m, 100 * street, np.zeros(count)])


def _survey(count: int, folder: Path) -> Survey:
    positions = _places(count)[::2]
    frames = np.arange(len(positions))
    return Survey(
        name="benchmark",
        folder=folder,
        date=datetime.date(2026, 1, 1),
        crs=CoordinateSystem(own=SYSTEM, metric=SYSTEM),
        origin=ORIGIN,
        cameras=(Equirectangular(width=8192, height=4096),),
        images=[f"{frame}.jpg" for frame in frames],
        camera_index=0 * frames,
        station=frames,
        positions=positions,
        world_from_camera=from_angles(90.0 + 0 * frames),
    )


def _assets(count: int, schema: Schema) -> list[Asset]:
    """They share their parts, so that memory is measured for the inventory and not for its input."""
    random = np.random.default_rng(0)
    boxes = [Observation(image=f"{n}.jpg", xyxy=random.uniform(0, 4000, 4).tolist()) for n in range(BOXES_EACH)]
    sizes = {name: Measurement(value=random.uniform(1, 3), sigma=0.1) for name in ("height_m", "width_m", "lean_deg")}
    checks = [Check(name="rays", outcome="pass", reason=f"{BOXES_EACH} rays agree on its position within 0.1 m.")] * 3
    values = {
        value for each in schema.categories.values() for known in each.attributes.values() for value in known.values
    }
    findings = {value: Finding(value=value, confidence=0.9, best_guess=value, sources=["vlm"]) for value in values}
    names, assets = list(schema.categories), []
    for number, place in enumerate((_places(count) + ORIGIN + (0, 6, 1)).tolist()):
        category, attributes = names[number % len(names)], {}
        for name, known in schema.categories[category].attributes.items():
            faulty = bool(known.defects) and random.random() < DEFECT_SHARE
            options = [value for value in known.values if (value in known.defects) == faulty]
            attributes[name] = findings[options[int(random.random() * len(options))]]
        parts = {"observations": boxes, "measurements": sizes, "checks": checks, "attributes": attributes}
        assets.append(Asset(id=str(number), category=category, position=place, status=Status.VERIFIED, **parts))
    return assets
