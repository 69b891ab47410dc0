import os
import signal
import socket
from pathlib import Path

import pytest

import wayside
from wayside.agents import perception
from wayside.evals.benchmarks.whole_run import contents, local_cluster

pytest.importorskip("ray")


def test_a_dead_address_is_refused(boxes_street, tmp_path):
    with socket.socket() as unheard, pytest.raises(wayside.WaysideError, match="no Ray cluster answers"):
        unheard.bind(("127.0.0.1", 0))
        wayside.run(boxes_street, tmp_path, ray_address=f"127.0.0.1:{unheard.getsockname()[1]}")


def test_two_workers_of_which_one_is_killed_match_one_process(cloud_street, cloud_inventory, tmp_path, monkeypatch):
    mark = str(tmp_path / "killed")

    def dying_once(job, tile, piece):
        from wayside.agents.perception import locating

        if not Path(mark).exists():
            Path(mark).write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return locating.locate(job, tile, piece)

    monkeypatch.setattr(perception, "locate", dying_once)
    with local_cluster(2) as address:
        wayside.run(cloud_street, tmp_path / "out", ray_address=address)
    assert int(Path(mark).read_text()) != os.getpid()
    assert contents(tmp_path / "out") == contents(cloud_inventory.folder)
