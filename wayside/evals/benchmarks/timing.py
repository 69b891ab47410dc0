"""What a benchmark reports."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Timing:
    job: str  # what was timed, with the input's size
    seconds: float
    baseline: str | None = None
    baseline_seconds: float | None = None
    remark: str = ""  # such as the accuracy of both, or peak memory


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start
