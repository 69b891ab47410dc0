import pytest

import wayside


@pytest.fixture(scope="session")
def boxes_street(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boxes") / "street"
    wayside.simulate(folder, seed=3, length_m=300, boxes_only=True, missed_share=0.1, false_share=0.1)
    return folder


@pytest.fixture(scope="session")
def cloud_street(tmp_path_factory):
    pytest.importorskip("open3d", exc_type=ImportError)
    folder = tmp_path_factory.mktemp("cloud") / "street"
    wayside.simulate(folder, seed=5, length_m=70, images=False, boxes=True, decoys=True, false_share=0.1)
    return folder


@pytest.fixture(scope="session")
def cloud_inventory(cloud_street, tmp_path_factory):
    return wayside.run(cloud_street, tmp_path_factory.mktemp("cloud-out"))
