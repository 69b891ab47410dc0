import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.distance import cdist

from wayside.agents.orchestrator import run
from wayside.core.errors import WaysideError
from wayside.core.orthographic import Orthographic
from wayside.core.settings import Stage
from wayside.simulation.write import simulate
from wayside.survey.fingerprint import fingerprint
from wayside.survey.orthophoto import open_orthophoto
from wayside.survey.readers import read_survey

SPOT = np.array([3.0, -4.0])  # local


@pytest.fixture
def survey(tmp_path):
    simulate(tmp_path, length_m=20, boxes_only=True)
    return read_survey(tmp_path)


def write_sheet(
    survey, name="orthophoto.tif", crs="EPSG:32631", pixel=0.05, turn_deg=0, bands=3, dtype="uint8", shift=0
):
    """Grey, with a white square on SPOT at its middle."""
    x, y = pyproj.Transformer.from_crs(survey.crs.own, crs or survey.crs.own, always_xy=True).transform(
        *(survey.origin[:2] + SPOT + shift)
    )
    affine = rasterio.Affine
    transform = (
        affine.translation(x, y)
        @ affine.rotation(turn_deg)
        @ affine.scale(pixel, -pixel)
        @ affine.translation(-128, -128)
    )
    pixels = np.full((bands, 256, 256), 90, dtype)
    pixels[:, 120:136, 120:136] = 255
    path = survey.folder / name
    path.parent.mkdir(exist_ok=True)
    with rasterio.open(path, "w", "GTiff", 256, 256, bands, crs, transform, dtype) as raster:
        raster.write(pixels)
        raster.build_overviews([2, 4])
    return path


def white_places(survey, side_px=400):
    camera = Orthographic.around(np.zeros(2), 40, side_px)
    image = open_orthophoto(survey).picture(camera)
    assert image[0, 0].tolist() == [0, 0, 0]
    return camera.places(np.argwhere(image.min(axis=2) > 170)[:, ::-1] + 0.5)


@given(st.floats(-1e4, 1e4), st.floats(-1e4, 1e4), st.floats(1, 500))
def test_the_camera_has_north_up_and_inverts(x, y, width_m):
    camera = Orthographic.around(np.array([x, y]), width_m, 100)
    north_east = np.array([[x + width_m / 2, y + width_m / 2, 7]])
    assert np.allclose(camera.project(north_east), [[100, 0]], atol=1e-6)
    assert np.allclose(camera.places([[100, 0]]), north_east[:, :2])


@pytest.mark.parametrize(
    "sheet",
    [
        {},
        {"crs": None},
        {"crs": "EPSG:4326", "pixel": 6e-7},
        {"crs": "EPSG:32632"},
        {"turn_deg": 30},
        {"bands": 1},
        {"bands": 4},
    ],
    ids=str,
)
def test_a_mark_is_found_in_its_place_however_the_sheet_is_laid(survey, sheet):
    write_sheet(survey, **sheet)
    for side_px in (800, 160):  # the second reads an overview
        assert np.allclose(white_places(survey, side_px).mean(axis=0), SPOT, atol=0.12)


def test_sheets_join(survey):
    write_sheet(survey, "orthophoto/west.tif")
    write_sheet(survey, "orthophoto/east.TIFF", shift=np.array([12.8, 0]))
    assert np.allclose(white_places(survey).mean(axis=0), SPOT + np.array([6.4, 0]), atol=0.1)
    assert np.allclose(open_orthophoto(survey).bounds, [-3.4, -10.4, 22.2, 2.4], atol=0.01)


def test_adding_an_orthophoto_makes_another_survey(survey):
    before = fingerprint(survey)
    assert open_orthophoto(survey) is None
    write_sheet(survey)
    assert fingerprint(survey).whole != before.whole


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda survey: write_sheet(survey, shift=5000), "away from the route"),
        (lambda survey: write_sheet(survey, dtype="uint16"), "8-bit"),
        (lambda survey: Image.new("RGB", (8, 8)).save(survey.folder / "orthophoto.tif"), "not georeferenced"),
        (lambda survey: (survey.folder / "orthophoto.tif").write_text("not a picture"), "cannot be read"),
    ],
)
def test_a_bad_sheet_is_named_with_its_fault(survey, spoil, cause):
    spoil(survey)
    with pytest.raises(WaysideError, match=rf"orthophoto\.tif: .*{cause}"):
        open_orthophoto(survey)


def test_a_run_recovers_manholes_that_cars_hid_from_the_drive(tmp_path):
    street, options = tmp_path / "street", {"images": False, "cloud": False, "boxes": True, "orthophoto": True}
    simulate(street, seed=816, length_m=30, covered_share=1, **options)
    manholes = pd.read_csv(street / "truth" / "assets.csv").query("category == 'manhole'")
    assert len(manholes) >= 2
    assert not manholes["id"].isin(pd.read_csv(street / "truth" / "observations.csv")["id"]).any()

    run(street, tmp_path / "out", until=Stage.PERCEPTION)
    found = pd.read_csv(tmp_path / "out" / "assets.csv").query("category == 'manhole' and status != 'rejected'")
    apart_m = cdist(manholes[["x", "y", "z"]], found[["x", "y", "z"]])
    assert apart_m.shape == (len(manholes),) * 2
    assert apart_m.min(axis=1).max() < 0.5
    assert len(list((tmp_path / "out" / "evidence").rglob("*.jpg"))) >= len(manholes)
