import numpy as np
import pytest

import wayside
from wayside.agents.updating.covers import stations_showing_bare_ground
from wayside.core.records import Asset
from wayside.evals.truth import read_truth
from wayside.survey.readers import read_survey
from wayside.survey.tiles import open_cloud
from wayside.tools.ground import Ground
from wayside.tools.visibility import Occluders


@pytest.mark.parametrize("images", [True, False])
def test_bare_ground_is_told_from_a_manhole(tmp_path, images):
    pytest.importorskip("open3d", exc_type=ImportError)
    wayside.simulate(tmp_path / "street", seed=4, length_m=20, image_width_px=2048, boxes=True, images=images)
    survey = read_survey(tmp_path / "street")
    truth, points = read_truth(survey), open_cloud(survey, tmp_path / "tiles").around(np.zeros(3), 60)
    manhole, cover = (
        Asset(id="", category="manhole", position=(0, 0, 0)),
        truth.position[truth.category == "manhole"][0],
    )
    along = survey.positions[2] - survey.positions[1]
    there, beside = (
        stations_showing_bare_ground(survey, manhole, place, Ground(points), Occluders(points))
        for place in (cover, cover + 0.3 * along)
    )
    assert there == 0 < beside
