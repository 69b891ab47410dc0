"""Diagnosing a street asset by asset, against generating JSON for every box."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from wayside.agents.comprehension import Comprehension, Subject
from wayside.core.images import crop, read_image
from wayside.core.records import Asset, View
from wayside.core.settings import Settings
from wayside.core.tables import numbers, read_table
from wayside.evals.benchmarks.timing import Timing
from wayside.evals.benchmarks.vlm import generate_attributes
from wayside.knowledge_base.schema import load_schema
from wayside.models.vlm_local import LocalVlm
from wayside.training.learn import learn

BOXES_TIMED = 30  # the baseline's time is theirs, scaled to all the boxes


def diagnosis_of_a_street(folder: Path, large: bool) -> list[Timing]:
    """Renders two streets, so it needs Open3D."""
    from wayside.simulation.write import simulate

    for name, seed in (("street", 2), ("lesson", 24)):
        simulate(folder / name, seed=seed, length_m=240 if large and name == "street" else 80, defect_share=0.35)
    return time_street(folder / "street", folder / "lesson", folder)


def time_street(street: Path, lesson: Path, folder: Path) -> list[Timing]:
    """Both ways start from crops of the true boxes, with models loaded and no measurements."""
    taught = Settings(kb=folder / "kb")
    learn(lesson / "truth" / "labels.csv", taught)
    truth = read_table(street / "truth" / "assets.csv").set_index("id").to_dict("index")
    assets = _assets(street, folder)
    vlm, categories = LocalVlm(taught.model("vlm")), load_schema().categories
    boxes = [(asset, view) for asset in assets for view in asset.views]
    sample = [boxes[row] for row in np.random.default_rng(0).permutation(len(boxes))[:BOXES_TIMED]]
    vlm.choose([read_image(folder / boxes[0][1].crop)], "Is this a street?", ["Yes", "No"])

    start = time.perf_counter()
    generated = [
        generate_attributes(vlm, read_image(folder / view.crop), asset.category, categories[asset.category])
        for asset, view in sample
    ]
    baseline_s = (time.perf_counter() - start) * len(boxes) / len(sample)
    expected = [truth[asset.id] for asset, _ in sample]

    timings = []
    for name, settings in (("untaught", Settings()), ("taught", taught)):
        agent = Comprehension(settings, vlm=vlm)
        agent.weigh([Subject(name, {"warm-up": read_image(folder / boxes[0][1].crop)}) for name in categories])
        start = time.perf_counter()
        found = {asset.id: asset.attributes for asset in agent.describe(assets, folder)}
        taken_s = time.perf_counter() - start
        guesses = [{key: finding.best_guess for key, finding in found[asset.id].items()} for asset, _ in sample]
        asked = sum(any("vlm" in finding.sources for finding in own.values()) for own in found.values())
        remark = (
            f"accuracy {_accuracy(guesses, expected):.2f} against {_accuracy(generated, expected):.2f} on "
            f"{len(sample)} boxes; the VLM was asked about {asked} assets"
        )
        job = f"Diagnosis of {len(assets)} assets in {len(boxes)} boxes, {name}"
        timings.append(Timing(job, taken_s, "generating JSON for every box", baseline_s, remark))
    return timings


def _assets(street: Path, folder: Path) -> list[Asset]:
    """Each with all its boxes as views, the largest first."""
    path = street / "truth" / "observations.csv"
    table = read_table(path).sort_values("image")
    assets: dict[str, Asset] = {}
    (folder / "crops").mkdir(exist_ok=True)
    for name, rows in table.groupby("image"):
        image = read_image(street / "images" / str(name))
        for line, xyxy in zip(rows.index, numbers(rows, ["x1", "y1", "x2", "y2"], path), strict=True):
            view = View(image=str(name), xyxy=tuple(xyxy), range_m=0, bearing_deg=0, crop=f"crops/{line}.png")
            Image.fromarray(crop(image, xyxy, wraps=True)).save(folder / view.crop)
            asset = Asset(id=rows["id"][line], category=rows["category"][line], position=(0, 0, 0))
            assets.setdefault(asset.id, asset).views.append(view)
    for asset in assets.values():
        asset.views.sort(key=lambda view: (view.xyxy[0] - view.xyxy[2]) * (view.xyxy[3] - view.xyxy[1]))
    return list(assets.values())


def _accuracy(answers: Sequence[Mapping[str, str]], expected: Sequence[Mapping[str, str]]) -> float:
    pairs = zip(answers, expected, strict=True)
    return float(np.mean([value == true[key] for given, true in pairs for key, value in given.items() if true[key]]))
