import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from laspy.vlrs.known import GeoKeyDirectoryVlr, GeoKeyEntryStruct
from pyproj import CRS, Transformer

from tests.survey.streets import PANORAMA_TOML, plain, write_las
from wayside.core.errors import WaysideError
from wayside.survey import clouds, tiling
from wayside.survey.readers import read_survey
from wayside.survey.tiles import open_cloud

ORIGIN = np.array([575_000, 4_140_000, 20])
XYZ = np.random.default_rng(0).uniform(-70, 70, (3000, 3)).round(3)
INTENSITY = np.arange(3000) % 251


def survey_at(folder, toml=""):
    poses = "image,x,y,z,heading\na.jpg,{},{},{},90".format(*ORIGIN)
    return read_survey(plain(folder, survey_toml=f'crs = "EPSG:32610"\n{PANORAMA_TOML}{toml}', poses_csv=poses))


def everything(folder, toml=""):
    points = open_cloud(survey_at(folder, toml), folder / "tiles").around(np.zeros(3), 1000)
    return points[points.index.argsort()]


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cloud")
    write_las(folder / "clouds" / "a.laz", XYZ[:2000] + ORIGIN, intensity=INTENSITY[:2000])
    write_las(folder / "clouds" / "b.LAS", XYZ[2000:] + ORIGIN, intensity=INTENSITY[2000:])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clouds, "CHUNK_POINTS", 700)
        patch.setattr(tiling, "_PART_POINTS", 300)
        return open_cloud(survey_at(folder), folder / "tiles")


@given(st.tuples(st.floats(-90, 90), st.floats(-90, 90)), st.floats(0, 120))
def test_a_query_gives_exactly_the_points_in_its_square_at_utm_northings(cloud, low, side):
    points = cloud.within(np.array(low), np.array(low) + side)
    inside = ((XYZ[:, :2] >= low) & (XYZ[:, :2] < np.array(low) + side)).all(axis=1)
    assert sorted(points.index) == np.flatnonzero(inside).tolist()
    np.testing.assert_array_equal(points.xyz, XYZ[points.index])
    np.testing.assert_allclose(points.intensity, INTENSITY[points.index] / 250)


def test_the_tiles_hold_every_point_once_and_open_in_another_process(cloud):
    sent = pickle.loads(pickle.dumps(cloud))
    assert sorted(np.concatenate([sent.tile(tile).index for tile in sent.tiles])) == list(range(len(cloud)))
    assert (len(cloud), len(sent.tiles)) == (3000, 16)


def test_tiles_are_made_once_and_again_after_an_interruption_or_a_change(tmp_path, monkeypatch):
    write_las(tmp_path / "clouds" / "a.laz", XYZ + ORIGIN)
    everything(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(tiling, "_sort_by_cell", lambda *part: 1 / 0)
        assert len(everything(tmp_path)) == 3000
        with pytest.raises(ZeroDivisionError):
            everything(tmp_path, "[clouds]\nz_offset_m = 1")
    np.testing.assert_allclose(everything(tmp_path).xyz, XYZ)
    (tmp_path / "tiles" / tiling.POINTS_FILE).write_bytes(b"cut short")
    np.testing.assert_allclose(everything(tmp_path).xyz, XYZ)
    write_las(tmp_path / "clouds" / "a.laz", XYZ[:10] + ORIGIN)
    assert len(everything(tmp_path)) == 10


@pytest.mark.parametrize("stated_in", ["header", "survey.toml"])
def test_a_cloud_in_another_system_and_in_feet(tmp_path, stated_in):
    x, y = Transformer.from_crs(32610, 2227, always_xy=True).transform(*(XYZ + ORIGIN)[:, :2].T)
    feet = np.column_stack([x, y, (XYZ + ORIGIN)[:, 2] * 3937 / 1200])
    write_las(tmp_path / "clouds" / "a.laz", feet, CRS("EPSG:2227+6360") if stated_in == "header" else None)
    toml = "" if stated_in == "header" else '[clouds]\ncrs = "EPSG:2227"'
    np.testing.assert_allclose(everything(tmp_path, toml).xyz, XYZ, atol=0.002)


def test_heights_in_feet_do_not_pass_as_metres(tmp_path):
    keys = GeoKeyDirectoryVlr()
    keys.geo_keys = [GeoKeyEntryStruct(key, 0, 1, value) for key, value in ((1024, 1), (3072, 32610), (4099, 9002))]
    keys.geo_keys_header.number_of_keys = 3
    write_las(tmp_path / "clouds" / "a.las", (XYZ + ORIGIN) / (1, 1, 0.3048), vlrs=[keys])
    np.testing.assert_allclose(everything(tmp_path).xyz, XYZ, atol=0.001)


PLY = "ply\nformat {} 1.0\nelement vertex 3000\n" + "".join(
    f"property double {name}\n" for name in ("x", "y", "z", "scalar_Intensity")
) + "element face 1\nproperty list uchar int vertex_indices\nend_header\n"  # fmt: skip
PCD = "# .PCD v0.7\nFIELDS x y z intensity\nSIZE 8 8 8 8\nTYPE F F F F\nCOUNT 1 1 1 1\nPOINTS 3000\nDATA {}\n"
VALUES = np.column_stack([XYZ + ORIGIN, INTENSITY])
TEXT = "".join(" ".join(map(str, row)) + "\n" for row in VALUES.tolist()).encode()
FILES = {
    "text.ply": PLY.format("ascii").encode() + TEXT + b"3 0 1 2\n",
    "little.ply": PLY.format("binary_little_endian").encode() + VALUES.astype("<f8").tobytes() + bytes(13),
    "big.ply": PLY.format("binary_big_endian").encode() + VALUES.astype(">f8").tobytes(),
    "text.pcd": PCD.format("ascii").encode() + TEXT,
    "binary.pcd": PCD.format("binary").encode() + VALUES.tobytes(),
}


@pytest.mark.parametrize("name", FILES)
def test_ply_and_pcd(tmp_path, monkeypatch, name):
    monkeypatch.setattr(clouds, "CHUNK_POINTS", 700)
    (tmp_path / "clouds").mkdir()
    (tmp_path / "clouds" / name).write_bytes(FILES[name])
    points = everything(tmp_path)
    np.testing.assert_allclose(np.column_stack([points.xyz, points.intensity * 250]), np.column_stack([XYZ, INTENSITY]))


def test_compressed_pcd(tmp_path):
    open3d = pytest.importorskip("open3d", exc_type=ImportError)
    (tmp_path / "clouds").mkdir()
    written = open3d.t.geometry.PointCloud(XYZ.astype(np.float32))
    written.point["intensity"] = INTENSITY[:, None].astype(np.float32)
    open3d.t.io.write_point_cloud(str(tmp_path / "clouds" / "a.pcd"), written, compressed=True)
    (chunk,) = clouds.read_points(read_survey(plain(tmp_path)))
    np.testing.assert_allclose(
        np.column_stack([chunk.xyz, chunk.intensity]), np.column_stack([XYZ - (0, 0, 2), INTENSITY]), atol=1e-4
    )


def test_empty_returns_are_dropped_but_keep_their_place(tmp_path):
    (tmp_path / "clouds").mkdir()
    values = VALUES.copy()
    values[::2] = np.nan
    (tmp_path / "clouds" / "a.pcd").write_bytes(PCD.format("binary").encode() + values.tobytes())
    assert everything(tmp_path).index.tolist() == list(range(1, 3000, 2))


@pytest.mark.parametrize("kept", [0, 0.001, 0.5])
@pytest.mark.parametrize("name", ["a.laz", "a.las", *FILES])
def test_a_file_cut_short_is_named(tmp_path, name, kept):
    write_las(tmp_path / "whole" / name, XYZ + ORIGIN)
    whole = FILES.get(name) or (tmp_path / "whole" / name).read_bytes()
    (tmp_path / "clouds").mkdir()
    (tmp_path / "clouds" / name).write_bytes(whole[: int(len(whole) * kept)])
    with pytest.raises(WaysideError, match=f"{name}: cannot be read as a point cloud"):
        everything(tmp_path)


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(clouds, "MAX_CLOUD_FILE_POINTS", 2999)
    write_las(tmp_path / "clouds" / "a.laz", XYZ + ORIGIN)
    with pytest.raises(WaysideError, match="over the limit of 2,999 points"):
        everything(tmp_path)


def test_point_labels_follow_the_index(tmp_path):
    write_las(tmp_path / "clouds" / "a.laz", XYZ + ORIGIN, Semantic=INTENSITY % 11, Instance=INTENSITY)
    np.testing.assert_array_equal(clouds.read_point_labels(survey_at(tmp_path)), [INTENSITY % 11, INTENSITY])
    write_las(tmp_path / "clouds" / "b.laz", XYZ + ORIGIN)
    with pytest.raises(WaysideError, match="no Semantic or Instance"):
        clouds.read_point_labels(survey_at(tmp_path))
