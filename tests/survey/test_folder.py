import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.survey.streets import BOXES, PANORAMA_TOML, POSES, SMALL_TOML, Street, photo, plain, write, write_las
from wayside.core.errors import UnreadableImage, WaysideError
from wayside.survey.conventions import to_angles
from wayside.survey.fingerprint import fingerprint
from wayside.survey.readers import read_survey


def test_the_plain_folder(tmp_path):
    survey = read_survey(plain(tmp_path, survey_toml='name = "x"\ndate = 2024-05-24\ncrs = 32610\n' + PANORAMA_TOML))
    assert (survey.name, str(survey.date), survey.crs.metric, survey.notes) == ("x", "2024-05-24", "EPSG:32610", ())
    np.testing.assert_allclose(survey.positions + survey.origin, [[0, 0, 2], [5.5, 0.25, 2], [11, 0, 2]])
    np.testing.assert_allclose(to_angles(survey.world_from_camera)[0], [90, 1, -2])
    assert survey.detections.xyxy.tolist() == [[10, 20, 30, 40]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"survey_toml": "name = "}, "survey.toml: is not TOML"),
        ({"survey_toml": ""}, "survey.toml: describes no camera"),
        ({"survey_toml": SMALL_TOML.replace("fx = 200\n", "")}, "cameras.side.pinhole.fx: Field required"),
        ({"survey_toml": PANORAMA_TOML.replace("000", "00000")}, "over the limit of 150,000,000 pixels"),
        ({"survey_toml": "#" * 1_000_001}, "over the limit of 1,000,000 bytes"),
        ({"survey_toml": 'crs = "EPSG:1"\n' + PANORAMA_TOML}, "'EPSG:1' is not a coordinate system"),
        ({"survey_toml": PANORAMA_TOML + "[poses]\nswap = true"}, "poses.swap: no such key"),
        ({"survey_toml": PANORAMA_TOML + SMALL_TOML}, "line 2 names no camera"),
        ({"survey_toml": PANORAMA_TOML + "[mounts.side]"}, "mounts.side is not a camera"),
        ({"poses_csv": "image,camera,x,y,z,heading\na.jpg,rear,0,0,0,1"}, "line 2 names the camera 'rear'"),
        ({"poses_csv": POSES + "a.jpg,9,9,2,0,0,0"}, "lines 2 and 5 give a.jpg different poses"),
        ({"poses_csv": POSES.replace("5.5", "five")}, "line 3 has 'five' under x"),
        ({"poses_csv": POSES.replace(",y,", ",why,")}, "no column named"),
        ({"poses_csv": "image,x,y,z,heading"}, "has no poses"),
        ({"poses_csv": "image,x,y,z\na.jpg,0,0,0"}, "a.jpg has no heading"),
        ({"poses_csv": "image,x,y,z,qw,qx,qy,qz\na.jpg,0,0,0,0,0,0,0"}, "every frame has no rotation"),
        ({"poses_csv": "image,lat,lon,z,heading\na.jpg,-122,37,0,5"}, "set swap_xy = true"),
        ({"detections_csv": BOXES.replace("a.jpg", "z.jpg")}, "no box is usable.*no pose.*z.jpg"),
        ({"detections_csv": BOXES.replace("10,20,30,40", ".1,.2,.3,.4")}, "fractions of the image"),
        ({"detections_csv": "image,category,x1,y1,x2,y2,score\na.jpg,manhole,1,2,3,4,85"}, "line 2 has a score of 85"),
    ],
)
def test_a_fault_gets_one_line(tmp_path, files, message):
    with pytest.raises(WaysideError, match=message) as caught:
        read_survey(plain(tmp_path, **files))
    assert "\n" not in str(caught.value)


def test_a_folder_that_is_no_survey(tmp_path):
    with pytest.raises(WaysideError, match="no such folder"):
        read_survey(tmp_path / "absent")
    with pytest.raises(WaysideError, match="and no photos"):
        read_survey(tmp_path)
    with pytest.raises(WaysideError, match="nothing to inventory"):
        read_survey(write(tmp_path, survey_toml=PANORAMA_TOML, poses_csv=POSES))


def test_bad_frames_and_boxes_are_skipped_and_counted(tmp_path):
    boxes = (
        BOXES + "d.jpg,manhole,1,2,3,4\nb.jpg,manhole,5,5,5,9\nb.jpg,manhole,1,2500,9,2600\n" + BOXES.splitlines()[1]
    )
    poses = POSES + "d.jpg,,,,90,0,0\nc.jpg,11,0,2,92,0,0\n"
    survey = read_survey(plain(tmp_path, poses_csv=poses, detections_csv=boxes))
    assert (survey.images, len(survey.detections)) == (["a.jpg", "b.jpg", "c.jpg"], 1)
    reasons = ["frames with the same row", "no position", "no pose", "no area", "outside", "boxes with the same row"]
    assert all("skipped 1 of" in note and reason in note for note, reason in zip(survey.notes, reasons, strict=True))


def test_a_pose_without_its_image_stays_and_is_counted(tmp_path):
    for name in ("A.JPG", "c.jpg"):
        photo(tmp_path / "images" / name, size=(320, 240))
    photo(tmp_path / "secret.jpg", size=(320, 240))
    survey = read_survey(plain(tmp_path, survey_toml=SMALL_TOML, poses_csv=POSES + "../secret.jpg,16,0,2,90,0,0"))
    assert survey.images == ["A.JPG", "b.jpg", "c.jpg"]
    assert "1 of 3 poses have no image (the first is b.jpg)" in survey.notes[1]
    assert survey.read_image(0).shape == (240, 320, 3)
    with pytest.raises(UnreadableImage, match="no such image"):
        survey.read_image(1)


def test_boxes_name_images_and_categories_as_people_do(tmp_path):
    poses = "image,x,y,z,heading\nfront/1.jpg,0,0,0,90\nback/1.jpg,5,0,0,90\nback/2.jpg,9,0,0,90"
    names = ["street/images/front/1.jpg", "BACK\\1.JPG", "2", "front/2.jpg", "1.jpg"]
    boxes = "Image;Category;X1;Y1;X2;Y2\n" + "".join(f"{name};Traffic Sign;1,5;2;3;4\n" for name in names)
    detections = read_survey(plain(tmp_path, poses_csv=poses, detections_csv=boxes)).detections
    assert (detections.frame.tolist(), set(detections.category)) == ([0, 1, 2], {"traffic_sign"})


@pytest.mark.parametrize("corners", ["3990,20,4030,40", "3990,20,30,40", "-10,20,30,40"])
def test_a_box_across_the_seam(tmp_path, corners):
    survey = read_survey(plain(tmp_path, detections_csv=BOXES.replace("10,20,30,40", corners)))
    assert survey.detections.xyxy.tolist() == [[3990, 20, 4030, 40]]


def test_stations_rise_with_time_whatever_the_order_of_rows(tmp_path):
    poses = "image,station,time,x,y,z,heading\na.jpg,p,9,9,0,0,90\nb.jpg,q,1,0,0,0,90\nc.jpg,p,9.1,9,0,0,270"
    assert read_survey(plain(tmp_path, poses_csv=poses)).station.tolist() == [1, 0, 1]


def test_headings_that_are_all_zero_come_from_the_track(tmp_path):
    street = Street()
    survey = read_survey(street.save(tmp_path, angles=street.angles * (0, 1, 1), cloud=False))
    np.testing.assert_allclose(to_angles(survey.world_from_camera), street.angles, atol=4)
    assert "taken from the track" in survey.notes[0]
    assert survey.angle_sigma_deg == 5


def test_panoramas_that_really_face_north_keep_their_zero_headings(tmp_path):
    street = Street()
    street.angles[:, 0] = 0
    survey = read_survey(street.save(tmp_path, cloud=False))
    np.testing.assert_allclose(to_angles(survey.world_from_camera), street.angles, atol=1e-6)
    assert survey.notes == ()


@given(east=st.integers(100_000, 900_000), north=st.integers(0, 9_000_000))
def test_a_survey_far_from_the_origin_has_the_same_local_positions(tmp_path_factory, east, north):
    poses = f"image,x,y,z,heading\na.jpg,{east}.1234,{north}.5,2,90\nb.jpg,{east + 5}.6789,{north}.0001,2,90"
    survey = read_survey(plain(tmp_path_factory.mktemp("far"), poses_csv=poses))
    assert survey.positions[1].tolist() == [5.5555, -0.4999, 0]


def test_the_fingerprint_follows_content_and_not_the_path(tmp_path):
    first = plain(tmp_path / "first")
    photo(first / "images" / "a.jpg")
    write_las(first / "clouds" / "a.las", np.eye(3))
    before = fingerprint(read_survey(first))
    changes = {
        "": lambda folder: write(folder, poses_csv=POSES.replace(",", ";").replace("5.5", "5,50")),
        "poses": lambda folder: write(folder, poses_csv=POSES.replace("5.5", "5.501")),
        "images": lambda folder: photo(folder / "images" / "a.jpg", second=9),
        "clouds": lambda folder: write(folder, survey_toml=PANORAMA_TOML + '[clouds]\nunit = "ft"'),
        "detections": lambda folder: write(folder, detections_csv=BOXES.replace("40", "41")),
    }
    for part, change in changes.items():
        change(copy := shutil.copytree(first, tmp_path / f"copy-{part}"))
        after = vars(fingerprint(read_survey(copy)))
        assert {name for name in after if after[name] != vars(before)[name]} == ({part, "whole"} if part else set())
