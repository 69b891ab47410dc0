import shutil
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

from wayside.simulation.whu import write_whu
from wayside.simulation.write import simulate
from wayside.survey.readers import read_survey
from wayside.survey.tiles import open_cloud
from wayside.survey.whu_labels import BOX_FOLDER
from wayside.tools.check import quick_check

DEMO = Path(str(files("wayside.simulation") / "demo"))


@pytest.mark.parametrize("options", [{"camera": "forward"}, {"position_noise_m": 1, "false_share": 0.15}])
def test_a_simulated_drive_raises_no_alarm(tmp_path, options):
    simulate(tmp_path, boxes_only=True, length_m=200, **options)
    assert quick_check(read_survey(tmp_path), None) == []


def test_a_rendered_street_in_the_whu_layout_reads_with_and_without_its_labels(tmp_path):
    write_whu(DEMO, tmp_path, "east")
    true = read_survey(DEMO)
    survey = read_survey(tmp_path)
    np.testing.assert_allclose(survey.world_from_camera, true.world_from_camera, atol=1e-3)
    assert len(open_cloud(survey, tmp_path / "tiles").around(np.zeros(3), 5)) > 100

    shutil.rmtree(tmp_path / "CoreSet" / BOX_FOLDER)
    survey = read_survey(tmp_path)
    assert "by ray agreement" in survey.notes[-1]
    np.testing.assert_allclose(survey.world_from_camera, true.world_from_camera, atol=0.02)
