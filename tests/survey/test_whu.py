import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from tests.survey.streets import PANORAMA_TOML, Street, photo, write
from wayside.core.errors import WaysideError
from wayside.core.rotations import from_angles
from wayside.survey.clouds import read_point_labels
from wayside.survey.conventions import wrapped_deg
from wayside.survey.readers import read_survey
from wayside.survey.whu import whu_cities
from wayside.survey.whu_labels import BOX_FOLDER, read_whu_assets, read_whu_attributes, read_whu_boxes

STREET = Street()
TRUE = from_angles(*STREET.angles.T)
BODY = Rotation.from_matrix(TRUE @ from_angles(np.zeros(1))[0].T)
HEADING, PITCH, ROLL = STREET.angles.T


def city(folder, roll=ROLL, pitch=PITCH, heading=HEADING, *, labelled=True):
    core = folder / "Wuhan" / "CoreSet"
    rows = np.column_stack([np.arange(20), np.arange(20), STREET.positions, roll, pitch, wrapped_deg(heading)])
    poses = pd.DataFrame(rows, [name[:-4] for name in STREET.images]).to_csv(sep=" ", header=False)
    write(core, INSPose_refined_txt=poses)
    write(core.parent, survey_toml=PANORAMA_TOML)
    for image, boxes in STREET.boxes().groupby("image") if labelled else ():
        lines = [
            ",".join(
                map(
                    str,
                    ["Traffic Sign", box.x1, box.y1, box.x2, box.y2, 0.6, 0.6, 0.1, *STREET.plates[box.id], 0, box.id],
                )
            )
            for box in boxes.itertuples()
        ]
        write(core / BOX_FOLDER, **{f"{image[:-4]}_txt": "\n".join(lines)})
    return core.parent


@pytest.mark.parametrize(
    ("angles", "reported"),
    [
        ((ROLL, PITCH, HEADING), "heading clockwise from +y"),
        ((-ROLL, -PITCH, HEADING + 180), "twisted on its mount (heading 180"),
        ((ROLL, -PITCH, 90 - HEADING), "anticlockwise; pitch is nose down; the headings are turned by 90"),
        (BODY.as_euler("YXZ", degrees=True).T * [[1], [1], [-1]], "order roll pitch heading"),
    ],
)
def test_the_convention_is_worked_out_and_reported(tmp_path, angles, reported):
    survey = read_survey(city(tmp_path, *angles))
    np.testing.assert_allclose(survey.world_from_camera, TRUE, atol=1e-6)
    assert reported in survey.notes[-1]
    assert (survey.name, survey.detections, survey.images[1]) == ("Wuhan", None, "0001")


def test_without_labels_or_images_the_track_decides_and_the_note_says_so(tmp_path):
    survey = read_survey(city(tmp_path, heading=-HEADING, labelled=False))
    np.testing.assert_allclose(survey.world_from_camera, TRUE, atol=1e-6)
    assert "only so that the centre column looks along the track" in survey.notes[-1]


def test_labels(tmp_path):
    folder = city(tmp_path)
    core, first = folder / "CoreSet", STREET.boxes().iloc[0]
    photo(core / "PanoImages" / "0000.jpg")
    attributes = {"破损情况": "完好", "颜色": ["红", "紫"], "灯臂数量": 2, "其他": "未知"}
    labelled = {"id": 1, "bbox": [first.x1, first.y1, first.x2 - first.x1, first.y2 - first.y1], "category": "信号灯"}
    write(
        core / "Attributes", **{"0000_json": json.dumps({"detected_objects": [labelled | {"attributes": attributes}]})}
    )
    write(core / "PointCloud", part_txt="1 2 3 40 1 7\n4 5 6 50 0 0\n")
    survey = read_survey(core)

    assert len(read_whu_boxes(survey).detections) == len(STREET.boxes())
    assets = read_whu_assets(survey)
    np.testing.assert_allclose(assets[["x", "y", "z"]], STREET.plates[assets["id"].astype(int)])
    assert (len(assets), set(assets["category"])) == (40, {"traffic_sign"})
    (found,) = read_whu_attributes(folder)
    assert (found.category, found.asset_id, found.image.name) == ("signal_light", str(first.id), "0000.jpg")
    assert found.attributes == {"condition": "intact", "color": "red+紫", "arms": "2", "其他": "未知"}
    assert np.array(read_point_labels(survey)).tolist() == [[1, 0], [7, 0]]


def test_the_release_as_a_whole_is_not_one_survey(tmp_path):
    assert whu_cities(tmp_path) == []
    folder = city(tmp_path, labelled=False)
    assert whu_cities(tmp_path) == whu_cities(folder) == [folder]
    with pytest.raises(WaysideError, match="Give one city"):
        read_survey(tmp_path)
