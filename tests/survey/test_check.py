import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from tests.survey.streets import PANORAMA_TOML, POSES, SMALL_TOML, Street, photo, plain, wall_survey
from wayside.cli import app
from wayside.core.errors import WaysideError
from wayside.core.rotations import from_angles
from wayside.survey.conventions import mounted, to_angles
from wayside.survey.manifest import Mount
from wayside.survey.readers import read_survey
from wayside.survey.tiles import open_cloud
from wayside.tools.check import check_survey, quick_check

STRAIGHT, BENT, FAR = Street(bend_deg=0), Street(), Street(origin=(575_000, 4_140_000, 20))
SWAP = [1, 0, 2]
UTM = 'crs = "EPSG:32610"\n'
TWISTED = to_angles(mounted(BENT.positions, from_angles(*BENT.angles.T), Mount(boresight_deg=(0, 6, 0)))[1])


def run_check(folder):
    survey = read_survey(folder)
    return quick_check(survey, open_cloud(survey, folder / "tiles"))


def finding(folder, check):
    return next(finding for finding in check_survey(folder).findings if finding.check == check)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cloud": False},
        {"positions": BENT.positions + np.random.default_rng(0).normal(0, 0.7, (20, 3)) * (1, 1, 0.3), "cloud": False},
    ],
)
def test_a_sound_survey_raises_no_alarm(tmp_path, options):
    assert run_check(BENT.save(tmp_path, **options)) == []


@pytest.mark.parametrize(
    ("street", "fault", "named"),
    [
        (STRAIGHT, {"angles": STRAIGHT.angles + np.array([90, 0, 0])}, "headings are turned by 90"),
        (BENT, {"angles": BENT.angles * (-1, 1, 1), "cloud": False}, "headings run anticlockwise"),
        (BENT, {"angles": BENT.angles * (1, -1, 1), "cloud": False}, "pitch is nose down"),
        (BENT, {"angles": TWISTED, "cloud": False}, "twisted on its mount"),
        (BENT, {"toml": "poses.heading_offset_deg = 90  # a slip\n", "cloud": False}, "headings are turned by 90"),
        (STRAIGHT, {"positions": STRAIGHT.positions[:, SWAP]}, "poses' x and y are swapped"),
        (FAR, {"positions": FAR.positions[:, SWAP], "toml": UTM}, "poses' x and y are swapped"),
        (BENT, {"points": BENT.points[:, SWAP]}, "cloud's x and y are swapped"),
        (BENT, {"points": BENT.points / 0.3048}, "cloud is in feet"),
        (FAR, {"points": FAR.points * 3937 / 1200, "toml": UTM}, "cloud is in US survey feet"),
        (BENT, {"points": BENT.points / (1, 1, 0.3048)}, "cloud's heights are in feet"),
        (
            BENT,
            {"points": BENT.points / 0.3048, "positions": BENT.positions / 0.3048},
            "poses are in feet and the cloud",
        ),
    ],
)
def test_a_fault_stops_the_run_is_named_and_is_corrected_on_request(tmp_path, street, fault, named):
    folder = street.save(tmp_path, **fault)
    with pytest.raises(WaysideError, match=f"(?i){named}.*--fix"):
        run_check(folder)
    assert check_survey(folder, fix=True).passed
    survey = read_survey(folder)
    np.testing.assert_allclose(survey.positions + survey.origin, street.positions, atol=1e-3)
    np.testing.assert_allclose(survey.world_from_camera, from_angles(*street.angles.T), atol=0.01)
    if cloud := open_cloud(survey, folder / "tiles"):
        points = cloud.around(np.zeros(3), 500)
        np.testing.assert_allclose(points.xyz + survey.origin, street.points[points.index], atol=2e-3)
    assert fault.get("toml", "").partition("#")[2] in (folder / "survey.toml").read_text()


def test_a_turn_that_cannot_be_told_from_a_swap_is_not_corrected(tmp_path):
    due_east = np.column_stack([5 * np.arange(20), np.zeros(20), STRAIGHT.positions[:, 2]])
    due_north = STRAIGHT.angles + np.array([280, 0, 0])
    folder = STRAIGHT.save(tmp_path, positions=due_east, angles=due_north, cloud=False)
    report = check_survey(folder, fix=True)
    assert (report.passed, report.applied) == (False, {})
    assert "cannot tell which" in finding(folder, "heading").message


@pytest.mark.parametrize(
    ("points", "level", "message"),
    [
        (BENT.points + np.array([5000, 0, 0]), "stop", "poses lie outside the cloud"),
        (BENT.points + np.array([0, 0, -47]), "stop", "z_offset_m under [clouds] (about 47)"),
        (BENT.points[BENT.points[:, 0] < 30], "warning", "Add the cloud files for the rest"),
    ],
)
def test_a_cloud_that_does_not_fit(tmp_path, points, level, message):
    found = finding(BENT.save(tmp_path, points=points), "cloud")
    assert (found.level, found.correction) == (level, {})
    assert message in found.message


def test_a_drone_over_the_street_is_not_a_wrong_height(tmp_path):
    street = Street()
    street.positions[8:, 2], street.angles[8:, 1] = 22, -65
    assert finding(street.save(tmp_path), "cloud").level == "ok"


def test_a_check_can_be_ignored(tmp_path):
    assert run_check(BENT.save(tmp_path, points=BENT.points - (0, 0, 47), toml='ignore_checks = ["cloud"]\n')) == []


@pytest.mark.parametrize(
    ("poses", "check", "level", "message"),
    [
        ("a.jpg,7.7,48.5,2,9\nb.jpg,7.7,48.5001,2,9", "units", "stop", "look like degrees"),
        ("a.jpg,1,1,2,9\nb.jpg,1,1,2,9\nc.jpg,1,1,2,9", "duplicates", "stop", "same pose"),
        ("a.jpg,1,1,2,9\nb.jpg,1,1,2,9\nc.jpg,1,6,2,9", "duplicates", "warning", "the first is b.jpg"),
        ("a.jpg,0,0,2,1\nb.jpg,0,5,2,1\nc.jpg,0,9,2,1\nd.jpg,0,900,2,1", "gaps", "warning", "891 m, before d.jpg"),
        ("a.jpg,0,0,2,90\nb.jpg,0,5,2,90", "heading", "warning", "does not look along the travel"),
    ],
)
def test_faults_in_the_list_of_frames(tmp_path, poses, check, level, message):
    found = finding(plain(tmp_path, poses_csv="image,x,y,z,heading\n" + poses), check)
    assert found.level == level
    assert message in found.message


def test_missing_copied_and_wrongly_sized_images(tmp_path):
    for name in "ab":
        photo(tmp_path / "images" / f"{name}.jpg", size=(320, 240))
    warnings = run_check(plain(tmp_path, survey_toml=SMALL_TOML, poses_csv=POSES))
    assert ["1 of 3 images are missing" in warnings[0], "b.jpg of a.jpg" in warnings[1]] == [True, True]
    (plain(tmp_path, survey_toml=PANORAMA_TOML) / "detections.csv").unlink()
    with pytest.raises(WaysideError, match="is 320 x 240, but its camera is 4000 x 2000"):
        run_check(tmp_path)


def test_the_command_accepts_a_side_camera_and_draws_the_cloud(tmp_path):
    picture = tmp_path / "over.png"
    result = CliRunner().invoke(
        app, ["check", str(wall_survey(tmp_path / "wall")), "--json", "--picture", str(picture)]
    )
    assert result.exit_code == 0
    assert {finding["level"] for finding in json.loads(result.stdout)["findings"]} == {"ok"}
    coloured = np.ptp(np.asarray(Image.open(picture)), axis=2) > 50
    assert coloured[:150].mean() > 0.1  # on the wall


def test_the_command_finds_a_turn_from_pixels_alone_and_fixes_it(tmp_path):
    arguments = ["check", str(wall_survey(tmp_path / "wall", 180)), "--picture", str(tmp_path / "over.jpg")]
    result = CliRunner().invoke(app, arguments)
    assert (result.exit_code, "turned by 180" in result.stdout) == (1, True)
    assert CliRunner().invoke(app, [*arguments, "--fix"]).exit_code == 0
    assert read_survey(tmp_path / "wall").manifest.poses.heading_offset_deg == 180


def test_real_surveys_without_images_raise_no_alarm(shared_data):
    folders = [folder for name in ("kitti", "argoverse") for folder in (shared_data / "surveys").glob(f"{name}-*")]
    assert {folder.name: quick_check(read_survey(folder), None) for folder in folders} == {f.name: [] for f in folders}
    assert folders


def test_a_real_cloud_in_the_wrong_unit_is_caught(shared_data, tmp_path):
    survey = read_survey(shared_data / "surveys" / "palo-alto", {"clouds": {"unit": "ft"}})
    with pytest.raises(WaysideError, match="cloud is in metres"):
        quick_check(survey, open_cloud(survey, tmp_path))
