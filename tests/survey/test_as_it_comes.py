import numpy as np
import pytest
from PIL import ExifTags
from pyproj import Geod, Transformer

from tests.survey.streets import PANORAMA_TOML, photo, plain, write
from wayside.core.errors import WaysideError
from wayside.survey.conventions import to_angles, wrapped_deg
from wayside.survey.readers import read_survey

GPS = ExifTags.GPS


def true_angles(survey):
    angles = to_angles(survey.world_from_camera)
    angles[:, 0] = (angles[:, 0] - survey.crs.north_deg(survey.positions + survey.origin)) % 360
    return angles


def gpano(**values):
    attributes = " ".join(f'GPano:{name}="{value}"' for name, value in values.items())
    return f'<rdf:Description GPano:ProjectionType="equirectangular" {attributes}/>'.encode()


def test_bare_photos_with_placeholder_headings_and_jumping_altitudes(tmp_path):
    for name, second, altitude in (("z", 0, 217), ("a", 1, 210), ("m", 2, 209)):
        zeros = gpano(PoseHeadingDegrees=0, PosePitchDegrees=0, PoseRollDegrees=0)
        photo(
            tmp_path / f"{name}.jpg",
            -33.9,
            -70.6 + second / 1e4,
            second=second,
            gps={GPS.GPSAltitude: altitude},
            xmp=zeros,
        )
    photo(tmp_path / "no-fix.jpg")
    (tmp_path / "broken.jpg").write_bytes(b"not a picture")
    survey = read_survey(tmp_path)
    assert (survey.images, survey.station.tolist()) == (["a.jpg", "m.jpg", "z.jpg"], [1, 2, 0])
    assert (survey.crs.own, survey.crs.metric, str(survey.date)) == ("EPSG:4326", "EPSG:32719", "2024-05-24")
    np.testing.assert_allclose(survey.crs.to_own(survey.positions + survey.origin)[2], [-70.6, -33.9, 210], atol=1e-6)
    np.testing.assert_allclose(true_angles(survey), [[90, 0, 0]] * 3, atol=0.1)
    assert (survey.position_sigma_m, survey.angle_sigma_deg) == (1.5, 5)
    assert sum("skipped 1 of" in note for note in survey.notes) == 2


def test_headings_come_from_gpano_then_the_compass(tmp_path):
    pose = gpano(PoseHeadingDegrees=10, PosePitchDegrees=2, PoseRollDegrees=-3)
    photo(tmp_path / "a.jpg", 48.5, 7.7, gps={GPS.GPSImgDirection: 77}, xmp=pose)
    photo(tmp_path / "b.jpg", 48.5001, 7.7, gps={GPS.GPSImgDirection: 200}, xmp=gpano(PoseHeadingDegrees=0))
    np.testing.assert_allclose(true_angles(read_survey(tmp_path)), [[10, 2, -3], [200, 0, 0]], atol=1e-4)


def test_a_phone_photo_gets_a_pinhole_camera(tmp_path):
    lens = {ExifTags.Base.FocalLengthIn35mmFilm: 24}
    photo(tmp_path / "a.jpg", 48.5, 7.7, size=(90, 60), gps={GPS.GPSImgDirection: 5}, tags=lens)
    assert read_survey(tmp_path).camera(0).fx == pytest.approx(60)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no position"),
        ({"latitude": 1, "longitude": 1, "size": (90, 60)}, "no focal length"),
        ({"latitude": 1, "longitude": 1, "size": (90, 30), "xmp": gpano()}, "cropped panorama"),
    ],
)
def test_photos_that_cannot_be_placed(tmp_path, options, message):
    photo(tmp_path / "a.jpg", **options)
    with pytest.raises(WaysideError, match=message):
        read_survey(tmp_path)


def test_the_pose_table_beside_photos_is_told_from_other_tables(tmp_path):
    photo(tmp_path / "a.jpg", 43.6, 1.4)
    write(tmp_path, signs_csv="id,source,x,y\n1,a,124,1310", pictures_csv="id,lat,lng,azimut\na,43.6,1.4,354")
    survey = read_survey(tmp_path)
    assert (true_angles(survey)[0, 0], survey.position_sigma_m) == (pytest.approx(354), 1.5)
    with pytest.raises(WaysideError, match=r"both .* hold poses"):
        read_survey(write(tmp_path, more_csv="name,heading\na,3"))


def test_a_table_beside_photos_that_cannot_be_read_is_named(tmp_path):
    photo(tmp_path / "a.jpg", 43.6, 1.4, gps={GPS.GPSImgDirection: 5})
    survey = read_survey(write(tmp_path, pictures_csv="id,heading\na,35,4"))
    assert "pictures.csv: line 2 has more than 2 cells" in survey.notes[0]


@pytest.mark.parametrize("separator", ["\t", ";"])
def test_trimble_mx(tmp_path, separator):
    rows = [
        "gps_seconds[s] panorama_file_name latitude[deg] longitude[deg] altitude_ellipsoidal[m] "
        "roll[deg] pitch[deg] heading[deg]",
        "1119865163.2 pano_0000_000000 52.3700 4.9000 45.2 -1.5 2.5 359.0",
        "1119865164.2 pano_0000_000001 52.3701 4.9000 45.3 0.5 1.0 1.0",
    ]
    write(tmp_path, panorama1_csv="\n".join(rows).replace(" ", separator))
    for frame in range(2):
        photo(tmp_path / "panoramas" / f"pano_0000_00000{frame}.jpg")
    survey = read_survey(tmp_path)
    np.testing.assert_allclose(true_angles(survey), [[359, 2.5, -1.5], [1, 1, 0.5]], atol=1e-4)
    assert survey.positions[1, 2] == pytest.approx(0.1)
    assert (survey.position_sigma_m, survey.angle_sigma_deg, survey.notes) == (0.05, 0.15, ())

    in_grid = read_survey(write(tmp_path, survey_toml='crs = "EPSG:28992"'))
    expected = Transformer.from_crs(4326, 28992, always_xy=True).transform(4.9, 52.37)
    np.testing.assert_allclose(in_grid.origin, [*expected, 45.2])
    assert to_angles(in_grid.world_from_camera)[0, 0] == pytest.approx(
        np.degrees(np.arctan2(*in_grid.positions[1, :2])) - 1, abs=0.01
    )


@pytest.mark.parametrize(
    ("settings", "table"),
    [
        ("", "Filename\tTimestamp\tX\tY\tZ\tPan\tTilt\tRoll\na.jpg\t1\t3\t4\t5\t90\t0\t0"),
        (
            "",
            "# pano poses v1.0\n# ID; filename; timestamp; pano_pos_x; pano_pos_y; pano_pos_z; "
            "pano_ori_w; pano_ori_x; pano_ori_y; pano_ori_z\n0; a.jpg; 1; 3; 4; 5; 0.5; -0.5; 0.5; -0.5",
        ),
        ('header = ["image", "time", "x", "y", "z", "heading", "roll", "pitch"]', "a.jpg;1;3;4;5;450;0;0"),
        ('angle_unit = "gon"\ncolumns = {image = "Bild", heading = "Kurs"}', "Bild;X;Y;Z;Kurs\na.jpg;3;4;5;100"),
        ("swap_xy = true\nreverse_heading = true\nheading_offset_deg = 90", "image,x,y,z,heading\na.jpg,4,3,5,0"),
        ('z_unit = "ft"', "image,x,y,z,heading[rad]\na.jpg,3,4,16.404199,1.57079633"),
        ("[mounts.top]\nlever_arm_m = [1, 0, 2]\nboresight_deg = [-90, 0, 0]", "image,x,y,z,heading\na.jpg,4,4,3,180"),
    ],
)
def test_other_pose_tables_give_the_same_pose(tmp_path, settings, table):
    manifest = f'{PANORAMA_TOML}[poses]\nfile = "drive.csv"\n{settings}'
    survey = read_survey(plain(tmp_path, survey_toml=manifest, drive_csv=table))
    np.testing.assert_allclose(
        [*survey.origin, *to_angles(survey.world_from_camera)[0]], [3, 4, 5, 90, 0, 0], atol=1e-5
    )


@pytest.mark.parametrize(("north", "crs"), [("true", 32610), ("grid", 32610), ("true", 2227), ("grid", 2227)])
def test_true_and_grid_north_in_metres_and_feet(tmp_path, north, crs):
    further = Geod(ellps="WGS84").fwd(-121, 37.4, 0, 10)[:2]
    x, y = Transformer.from_crs(4326, crs, always_xy=True).transform([-121, further[0]], [37.4, further[1]])
    heading = 0 if north == "true" else np.degrees(np.arctan2(x[1] - x[0], y[1] - y[0]))
    poses = f"image,x,y,z,heading\na.jpg,{x[0]},{y[0]},0,{heading + 20}\nb.jpg,{x[1]},{y[1]},0,0"
    survey = read_survey(
        plain(tmp_path, survey_toml=f'crs = {crs}\n{PANORAMA_TOML}[poses]\nnorth = "{north}"', poses_csv=poses)
    )
    assert np.linalg.norm(survey.positions[1]) == pytest.approx(10, abs=0.01)
    assert true_angles(survey)[0, 0] == pytest.approx(20, abs=0.01)


def test_real_panoramas_read_as_they_are(shared_data):
    toulouse, strasbourg = (read_survey(shared_data / "surveys" / f"{city}-360") for city in ("toulouse", "strasbourg"))
    in_order = toulouse.station.argsort()
    np.testing.assert_allclose(wrapped_deg(true_angles(toulouse)[in_order, 0]), [1, -6, -8, -12], atol=1e-3)
    assert np.ptp(toulouse.positions[:, 2]) < 0.5
    np.testing.assert_allclose(strasbourg.crs.to_own(strasbourg.origin), [7.753173, 48.581761, 2], atol=1e-6)
    assert true_angles(strasbourg)[0, 0] == pytest.approx(233.73)
