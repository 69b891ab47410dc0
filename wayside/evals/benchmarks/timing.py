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

    def __str__(self) -> str:
        parts = [f"{self.job}: {self.seconds:.2f} s"]
        if self.baseline_seconds:
            times = self.seconds / self.baseline_seconds
            pace = f"{times:.1f} times as long" if times > 1 else f"{1 / times:.1f} times as fast"
            parts.append(f"{pace} as {self.baseline} ({self.baseline_seconds:.2f} s)")
        return "; ".join(filter(None, [*parts, self.remark]))


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start
