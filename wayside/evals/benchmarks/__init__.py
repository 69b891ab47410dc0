"""Speed, each job against a baseline in the same run. Light enough to import for `--help`."""

import tempfile
from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from wayside.core.errors import WaysideError
from wayside.evals.benchmarks.timing import Timing

# Each one's module and function, then the extras that it needs.
BENCHMARKS = {
    "run": ("whole_run", "against_detector"),
    "commands": ("commands", "from_cold"),
    "long-drive": ("whole_run", "long_drive"),
    "kills": ("whole_run", "killed", "open3d"),
    "ray": ("whole_run", "on_ray", "open3d", "ray"),
    "reading": ("survey_input", "reading"),
    "tiling": ("survey_input", "tiling"),
    "panoramas": ("panoramas", "time_panoramas", "open3d"),
    "matching": ("matching", "matching"),
    "points": ("points", "points", "open3d"),
    "orthophoto": ("orthophoto", "orthophoto_windows"),
    "vlm": ("vlm", "scoring_against_generating"),
    "diagnosis": ("diagnosis", "diagnosis_of_a_street", "open3d"),
    "inventory": ("inventory", "benchmark_inventory"),
    "inspector": ("inspector", "benchmark_inspector"),
    "simulating": ("simulation", "simulating_boxes"),
    "rendering": ("simulation", "rendering", "open3d"),
}


def run_benchmarks(names: Sequence[str], large: bool = False, survey: Path | None = None) -> Iterator[Timing]:
    from wayside.core.progress import note

    if strange := [name for name in names if name not in BENCHMARKS]:
        raise WaysideError(f"{strange[0]}: no such benchmark. Choose among {', '.join(BENCHMARKS)}.")
    for name in names:
        module, function, *extras = BENCHMARKS[name]
        if absent := [extra for extra in extras if not find_spec(extra)]:
            note(f"{name}: skipped, since it needs the `{absent[0]}` extra.")
            continue
        benchmark = getattr(import_module(f"{__name__}.{module}"), function)
        with tempfile.TemporaryDirectory(prefix="wayside-bench-") as folder:
            yield from benchmark(Path(folder), large, *([survey] if survey and name == "run" else []))
