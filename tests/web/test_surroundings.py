import io
import math
import re

import numpy as np
import pytest
from PIL import Image

import wayside
from wayside.agents.inspector import Inspector
from wayside.models.vlm import Written
from wayside.web.aerial import aerial_tile


@pytest.fixture(scope="module")
def inspector(tmp_path_factory):
    pytest.importorskip("open3d", exc_type=ImportError)
    folder = tmp_path_factory.mktemp("above")
    options = {"seed": 4, "length_m": 20, "image_width_px": 1024, "boxes": True, "cloud": False}
    wayside.simulate(folder / "street", orthophoto=True, **options)
    wayside.run(folder / "street", folder / "out", until=wayside.core.settings.Stage.PERCEPTION)
    return Inspector(folder / "out")


def test_a_map_tile_shows_a_manhole_where_the_map_draws_it(inspector):
    scene, zoom = inspector.desk.scene, 21
    longitude, latitude, _ = scene.crs.to_wgs84(scene.xyz[scene.rows(["MH-001"])])[0]
    x = (longitude + 180) / 360 * 2**zoom
    y = (1 - math.asinh(math.tan(math.radians(latitude))) / math.pi) / 2 * 2**zoom
    tile = Image.open(io.BytesIO(aerial_tile(inspector.desk, zoom, int(x), int(y))))
    on_the_map = tile.getpixel((int(x % 1 * 256), int(y % 1 * 256)))
    around = inspector.desk.surroundings.picture(scene.xy[scene.row_of["MH-001"]], "above").astype(int)
    cover, road = around[380:388, 380:388].mean(axis=(0, 1)), around[380:388, 404:412].mean(axis=(0, 1))
    assert np.abs(on_the_map[:3] - cover).sum() < np.abs(on_the_map[:3] - road).sum()
    assert aerial_tile(inspector.desk, 3, 4, 2) is None


@pytest.mark.parametrize(("wording", "viewpoint"), [("look around", "the street"), ("from above, look at", "above")])
def test_the_inspector_looks_at_a_place(inspector, monkeypatch, wording, viewpoint):
    class Scripted:
        name, is_small = "scripted", False

        def write(self, images, prompt):
            assert images[0].std() > 5 and viewpoint in prompt
            return Written("Yes, a tree", 1)

    monkeypatch.setattr("wayside.models.vlm_loading.load_vlm", lambda settings: Scripted())
    x, y = inspector.desk.scene.xy[0]
    for place in ("MH-001", f"x={x:.1f} y={y:.1f}"):
        answer = inspector.ask(f"{wording} {place}: is there a tree?").answer
        assert "Yes, a tree" in answer and f"from {viewpoint}" in answer
        assert Image.open(re.search(r"See (.+)\.$", answer)[1]).width > 30
    assert inspector.ask(f"{wording} x=0 y=0: is there a tree?").declined
