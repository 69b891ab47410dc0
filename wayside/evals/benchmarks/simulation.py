"""How quickly the simulator writes long drives, and renders a panorama."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from wayside.evals.benchmarks.timing import Timing, seconds
from wayside.simulation.drive import drive
from wayside.simulation.figures.ground import ground
from wayside.simulation.layout import lay_out
from wayside.simulation.render import Viewpoint, every_pixel, render, sun_direction
from wayside.simulation.scenario import Scenario
from wayside.simulation.scene import Scene, figures
from wayside.simulation.write import simulate


def simulating_boxes(folder: Path, large: bool) -> list[Timing]:
    timings = []
    for length_km in (50, 500) if large else (5, 50):
        out = folder / f"simulated-{length_km}-km"
        taken = seconds(partial(simulate, out, length_m=1000 * length_km, boxes_only=True))
        writing = sum(
            seconds(partial(pd.read_csv(path).to_csv, path, index=False)) for path in sorted(out.rglob("*.csv"))
        )
        timings.append(Timing(f"simulate {length_km} km of boxes", taken, "pandas writing the same tables", writing))
    return timings


def rendering(folder: Path, large: bool) -> list[Timing]:
    """Needs Open3D."""
    scenario = Scenario(image_width_px=6144 if large else 2048)
    street = lay_out(scenario)
    scene = Scene([*figures(street.things, street.road), ground(street.road, scenario.seed)])
    view = Viewpoint.of_frame(drive(street.road, scenario, folder).survey, 4)
    sun, pictures = sun_direction(scenario.generator("sun")), []
    quick = seconds(lambda: pictures.append(render(scene, view, sun, np.empty((0, 4)))))
    plain = seconds(lambda: pictures.append(every_pixel(scene, view, sun)))
    difference = np.abs(pictures[0].astype(np.int16) - pictures[1]).mean()
    remark = f"they differ by {difference:.1f} grey levels on average"
    return [Timing(f"render a {view.width} x {view.height} panorama", quick, "a ray for every pixel", plain, remark)]
