"""Runs a step's function over its units: in this process, or on a Ray cluster."""

import os
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from wayside.agents.job import Job
from wayside.agents.workspace import Piece
from wayside.core.errors import WaysideError
from wayside.core.settings import Settings

Work = Callable[[Job, str, Piece], Piece]
Workers = Callable[[Work, Iterable[tuple[str, Piece]]], Iterator[tuple[str, Piece]]]

RETRIES = 3
CONNECT_TIMEOUT_S = 10


@contextmanager
def open_workers(job: Job, ray_address: str | None) -> Iterator[Workers]:
    if ray_address is None:
        yield lambda work, units: ((unit, work(job, unit, piece)) for unit, piece in units)
        return
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray

        _knock(ray_address)
        ray.init(ray_address, log_to_driver=False, logging_level="ERROR")
    except ImportError:
        raise WaysideError("--ray needs Ray. Install wayside with the `ray` extra.") from None
    except (OSError, ValueError) as error:
        raise WaysideError(f"{ray_address}: no Ray cluster answers ({error}). Start one with `ray start`.") from error
    try:
        yield _actor_pool(ray, job)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.RayActorError as error:
        raise WaysideError(f"{ray_address}: a worker kept dying. Check its memory, then repeat the command.") from error
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Ray itself would retry a dead address for a quarter of an hour. `auto` and `local` have no port."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if parts.port:
        socket.create_connection((parts.hostname, parts.port), CONNECT_TIMEOUT_S).close()


class _Actor:
    """Holds a job, and with it the models, from one unit to the next."""

    def __init__(self, folder: Path, out: Path, settings: Settings) -> None:
        self._job = Job(folder, out, settings)

    def do(self, work: Work, unit: str, piece: Piece) -> tuple[str, Piece]:
        return unit, work(self._job, unit, piece)


def _actor_pool(ray: Any, job: Job) -> Workers:
    """One actor for each GPU, or for each core on a cluster without any."""
    resources = ray.cluster_resources()
    gpus = int(resources.get("GPU", 0))
    actor = ray.remote(num_cpus=1, num_gpus=min(gpus, 1), max_restarts=-1, max_task_retries=RETRIES)(_Actor)
    actors = [actor.remote(job.folder, job.out, job.settings) for _ in range(gpus or int(resources["CPU"]))]

    def spread(work: Work, units: Iterable[tuple[str, Piece]]) -> Iterator[tuple[str, Piece]]:
        pool = ray.util.ActorPool(actors)
        for unit in units:
            # Handing out a unit only when an actor is free keeps the drive out of memory.
            if not pool.has_free():
                yield pool.get_next_unordered()
            pool.submit(lambda worker, given: worker.do.remote(work, *given), unit)
        while pool.has_next():
            yield pool.get_next_unordered()

    return spread
