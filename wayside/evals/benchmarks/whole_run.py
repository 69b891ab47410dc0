"""`wayside run` as a user calls it: against the detector alone, on long drives, killed, and on Ray."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from wayside.core.errors import WaysideError
from wayside.core.settings import Settings
from wayside.evals.benchmarks.timing import Timing, seconds
from wayside.evals.inventory import evaluate_inventory
from wayside.inventory.store import Inventory
from wayside.simulation.write import simulate
from wayside.survey.readers import read_survey

DEMO = Path(__file__).parents[2] / "simulation" / "demo"


def start(*arguments: object) -> "subprocess.Popen[bytes]":
    return subprocess.Popen([sys.executable, "-m", "wayside", *map(str, arguments)], stdout=subprocess.DEVNULL)


def command(*arguments: object) -> tuple[float, float]:
    """The seconds and peak gigabytes of one command, from a cold start."""
    began = time.perf_counter()
    _, status, usage = os.wait4(start(*arguments).pid, 0)
    if status:
        raise WaysideError(f"`wayside {' '.join(map(str, arguments))}` failed; its own message is above.")
    return time.perf_counter() - began, usage.ru_maxrss / 2**20


def contents(out: Path) -> list[str]:
    """All that an inventory says, for comparing two."""
    files = [(out / name).read_text(encoding="utf-8") for name in ("assets.csv", "work_orders.csv")]
    return files + [asset.model_dump_json() for asset in Inventory(out).assets()]


def against_detector(folder: Path, large: bool, survey: Path = DEMO) -> list[Timing]:
    taken_s, peak_gb = command("run", survey, "--out", folder / "out")
    remark = f"peak {peak_gb:.1f} GB"
    if (survey / "truth").is_dir():
        remark += f"; F1 {evaluate_inventory(folder / 'out', survey).rows['all']['f1'] or 0:.2f}"
    frames = len(read_survey(survey))
    return [
        Timing(f"run, {frames} frames", taken_s, "float32 DETR alone on each", _plain_detr_s(survey, large), remark),
        Timing("the same run repeated", command("run", survey, "--out", folder / "out")[0]),
    ]


def _plain_detr_s(folder: Path, every_frame: bool) -> float:
    """As its model card runs it. Its time depends only on a frame's size, so a sample serves unless `every_frame`."""
    import torch
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    from wayside.models.runtime import device, loading

    survey, name = read_survey(folder), Settings().model("detector")
    with loading(name):
        processor = AutoImageProcessor.from_pretrained(name)
        model = AutoModelForObjectDetection.from_pretrained(name, dtype=torch.float32).to(device())

    @torch.inference_mode()
    def detect(frame: int) -> None:
        output = model(**processor(images=survey.read_image(frame).copy(), return_tensors="pt").to(device()))
        processor.post_process_object_detection(output, threshold=0.05)

    detect(0)
    frames = range(0, len(survey), 1 if every_frame else max(1, len(survey) // 20))
    return sum(seconds(lambda frame=frame: detect(frame)) for frame in frames) * len(survey) / len(frames)  # type: ignore[misc]


def long_drive(folder: Path, large: bool) -> list[Timing]:
    results = []
    for length_km in (50, 500) if large else (2, 20):
        street = folder / f"{length_km}-km"
        simulate(street, length_m=length_km * 1000, boxes_only=True, missed_share=0.15, false_share=0.15)
        results.append((length_km, *command("run", street, "--out", folder / f"{length_km}-km-out")))
    (short_km, short_s, _), (long_km, long_s, peak_gb) = results
    return [Timing(f"run, {long_km} km of boxes", long_s, f"{short_km} km", short_s, f"peak {peak_gb:.1f} GB")]


def killed(folder: Path, large: bool) -> list[Timing]:
    street, kills = folder / "street", 20 if large else 3
    simulate(street, length_m=150, images=False, boxes=True, missed_share=0.1, false_share=0.1)
    whole_s, _ = command("run", street, "--out", folder / "whole")
    began, landed = time.perf_counter(), run_with_kills(street, folder / "killed", kills, whole_s)
    remark = "identical inventories" if contents(folder / "killed") == contents(folder / "whole") else "THEY DIFFER"
    return [Timing(f"run, killed {landed} times", time.perf_counter() - began, "uninterrupted", whole_s, remark)]


def run_with_kills(survey: Path, out: Path, kills: int, whole_s: float) -> int:
    """Kills the run at random moments after it has started work, then lets it finish. Returns the kills that landed."""
    landed, moments = 0, np.random.default_rng(0)
    for _ in range(kills):
        lock = out / "work" / "run.lock"
        lock.unlink(missing_ok=True)
        process = start("run", survey, "--out", out)
        while not lock.exists() and process.poll() is None:
            time.sleep(0.01)
        try:
            process.wait(moments.uniform(0, 2 * whole_s / max(kills, 5)))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            landed += 1
    command("run", survey, "--out", out)
    return landed


@contextmanager
def local_cluster(workers: int) -> Iterator[str]:
    """A Ray cluster on this machine's loopback address."""
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    from ray.cluster_utils import Cluster

    head = {"num_cpus": workers, "include_dashboard": False, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args=head)
    try:
        yield cluster.address
    finally:
        cluster.shutdown()


def on_ray(folder: Path, large: bool) -> list[Timing]:
    street, length_m = folder / "street", 1000 if large else 200
    simulate(street, length_m=length_m, images=False, boxes=True)
    alone_s, _ = command("run", street, "--out", folder / "alone")
    with local_cluster(2) as address:
        spread_s, _ = command("run", street, "--out", folder / "spread", "--ray", address)
    remark = "identical inventories" if contents(folder / "alone") == contents(folder / "spread") else "THEY DIFFER"
    return [
        Timing(f"run on two Ray workers, {length_m} m of cloud and boxes", spread_s, "one process", alone_s, remark)
    ]
