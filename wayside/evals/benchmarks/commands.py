"""The short commands from a cold start, each against just importing the libraries that it cannot do without."""

import subprocess
import sys
from pathlib import Path

from wayside.evals.benchmarks.timing import Timing, seconds
from wayside.evals.benchmarks.whole_run import DEMO, command
from wayside.simulation.questions_register import made_up_inventory

TABLES = "pandas, pyproj, pyogrio"
MODELS = "torch; from transformers import SiglipModel"


def from_cold(folder: Path, large: bool) -> list[Timing]:
    assets, kb, town = 20_000 if large else 500, folder / "kb", folder / "town"
    crops = sorted((DEMO / "truth" / "crops").iterdir())[: None if large else 1]
    frames = sorted((DEMO / "images").iterdir())[: None if large else 1]
    made_up_inventory(folder / "register", assets)
    jobs: dict[str, tuple[list[object], str]] = {
        "--help": (["--help"], "typer"),
        "check, the demo street": (["check", DEMO, "--picture", folder / "check.jpg"], f"{TABLES}, cv2, laspy"),
        f"import, {assets:,} assets": (["import", folder / "register" / "register.csv", "--out", town], TABLES),
        f"export, {assets:,} assets": (["export", town, "--format", "gpkg"], TABLES),
        f"decide, {assets:,} assets": (["decide", town], TABLES),
        "learn, the demo street's crops": (["learn", DEMO / "truth" / "labels.csv", "--kb", kb], MODELS),
        f"diagnose, {len(crops)} crops": (["diagnose", *crops, "--category", "traffic_sign", "--kb", kb], MODELS),
        f"detect, {len(frames)} panoramas": (["detect", *frames, "--out", folder / "detections.csv"], MODELS),
    }
    importing_s = {
        libraries: seconds(lambda code=f"import {libraries}": subprocess.run([sys.executable, "-c", code], check=True))  # type: ignore[misc]
        for libraries in {libraries for _, libraries in jobs.values()}
    }
    return [
        Timing(f"wayside {name}", command(*arguments)[0], f"import {libraries}", importing_s[libraries])
        for name, (arguments, libraries) in jobs.items()
    ]
