"""How long the inspector and the map take, through the commands that people run."""

import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from wayside.agents.inspector import Inspector
from wayside.core.errors import WaysideError
from wayside.evals.benchmarks.timing import Timing, seconds
from wayside.inventory.store import Inventory
from wayside.simulation.questions import generate_questions
from wayside.simulation.questions_register import made_up_inventory

WAYSIDE = [sys.executable, "-c", "from wayside.cli import main; main()"]
COLD_QUESTIONS = {
    "": "damaged signs within 50 m of the nearest signal to B-3",
    ", with the text model": "where can I throw away my rubbish near SL-014?",
}
BY_HAND = "import sys, pandas; table = pandas.read_csv(sys.argv[1], low_memory=False); (table.fullness == 'full').sum()"
WHOLE_CITY_QUESTIONS = [
    "how many assets are within 20 m of a damaged asset",
    "which lamp has the most signs within 50 m",
    "how many signs share a pole with a camera",
    "how many assets per category",
    "what should we fix first?",
]


def benchmark_inspector(folder: Path, large: bool) -> list[Timing]:
    count = 130_000 if large else 1_000
    place = folder / f"inspector-{count}"
    if not Inventory.exists(place):
        made_up_inventory(place, count)
    by_hand = _command_s(sys.executable, "-c", BY_HAND, str(place / "register.csv"))
    timings = [
        Timing(
            f"wayside ask from cold{how}, {count:,} assets",
            _command_s(*WAYSIDE, "ask", str(place), question),
            "a pandas script on the CSV",
            by_hand,
        )
        for how, question in COLD_QUESTIONS.items()
    ]
    inspector = Inspector(place)
    inspector.load()
    questions = [*(each.question for each in generate_questions(inspector.desk.scene, 40)), *WHOLE_CITY_QUESTIONS]
    each_s = [seconds(lambda text=text: inspector.ask(text, text)) for text in questions]  # type: ignore[misc]
    slowest = f"slowest {max(each_s):.2f} s: {questions[each_s.index(max(each_s))]}"
    timings.append(
        Timing(f"a chat answer, median of {len(each_s)}, {count:,} assets", statistics.median(each_s), remark=slowest)
    )
    if find_spec("nicegui") and find_spec("playwright") and shutil.which("chromium"):
        timings.append(Timing(f"the map, from opening the page to all {count:,} assets drawn", _map_s(place, count)))
    return timings


def _command_s(*command: str) -> float:
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def _map_s(folder: Path, count: int) -> float:
    from playwright.sync_api import sync_playwright

    with served(folder) as address, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        return seconds(lambda: (page.goto(address), page.wait_for_selector(f'canvas[data-drawn="{count}"]')))


@contextmanager
def served(folder: Path, *options: str) -> Iterator[str]:
    """Runs `wayside serve` on a free port, and yields its address."""
    with subprocess.Popen(
        [*WAYSIDE, "serve", str(folder), "--port", "0", *options], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            assert server.stderr
            if not (address := re.search(r"http://\S+?/", line := server.stderr.readline())):
                raise WaysideError(f"{folder}: the web app did not start ({line}). Try wayside serve.")
            yield address[0]
        finally:
            server.kill()
