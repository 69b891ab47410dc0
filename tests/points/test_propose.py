import numpy as np
import pytest

from tests.points.scenery import block, cloud_of, drive, iou, lamp, leaning, plate, tree, tube
from wayside.knowledge_base.schema import Category, load_schema
from wayside.survey.readers import read_survey
from wayside.survey.tiles import open_cloud
from wayside.tools.ground import Ground
from wayside.tools.propose import identify, propose

SCHEMA = load_schema()


def identified(*things):
    cloud, owner = cloud_of(*things)
    found = identify(propose(cloud, Ground(cloud), drive(), SCHEMA))
    return sorted(found, key=lambda proposal: proposal.centre[2]), owner


def categories(*things):
    return [proposal.category for proposal in identified(*things)[0]]


@pytest.mark.parametrize(
    ("things", "expected"),
    [
        ([lamp(0, 6)], ["street_light"]),
        ([tree(0, 6)], []),
        ([tube(0, 6, 0.1, 7)], []),
        ([block((0, 6, 2), (10, 0, 4), 20_000)], []),
        ([tube(0, 6, 0.07, 1)], ["cylindrical_bollard"]),
        ([tube(0, 0.3, 0.07, 1)], []),  # where the vehicle drove
        ([tube(0, 6, 0.15, 0.7, top_radius_m=0.03)], ["traffic_cone"]),
        ([tube(0, 6, 0.3, 1)], ["trash_bin"]),
        ([tube(0, 6, 0.06, 4), block((0.35, 6, 3.4), (0.35, 0.35, 1.05))], ["signal_light"]),
        ([tube(0, 5, 0.05, 3.5), tube(0, 7, 0.05, 3.5), plate(-0.06, 6, 2.9, 3, 1.2)], ["traffic_sign"]),
        ([tree(0, 7), tube(1.2, 6, 0.03, 3.4), plate(1.15, 6, 3.2)], ["traffic_sign"]),
        ([tree(0, 8), lamp(1.5, 6.5, 9)], ["street_light"]),
        ([], []),
    ],
)
def test_the_points_alone_name_a_thing(things, expected):
    assert categories(*things) == expected


@pytest.mark.parametrize("lean_deg", [0, 14])
def test_stacked_plates_are_two_proposals_without_their_post(lean_deg):
    things = [plate(-0.05, 6, 2.3, 0.6, 0.3), plate(-0.05, 6, 2.83), tube(0, 6, 0.03, 3.1)]
    (lower, upper), owner = identified(*(leaning(thing, (0, 6), lean_deg, 0) for thing in things))
    assert iou(lower.rows, owner == 0) > 0.8 and iou(upper.rows, owner == 1) > 0.8
    assert upper.facing_deg == pytest.approx(90, abs=2)
    assert upper.pole is lower.pole and upper.pole.foot == pytest.approx((0, 6, 0), abs=0.05)


def test_a_lamp_is_placed_on_its_axis_at_half_its_height():
    (light,), _ = identified(lamp(1, 6))
    assert light.centre == pytest.approx((1, 6, 4), abs=0.06)
    assert light.pole.has_lamp and light.pole.arm_m == pytest.approx(2.2, abs=0.1)


def test_a_lamp_whose_foot_a_lorry_hides_is_found_but_a_short_hanging_rod_is_no_pole():
    light, rod = lamp(1, 6), tube(-4, 6, 0.05, 1.2) + np.array([0, 0, 3.5])
    cloud, _ = cloud_of(light[light[:, 2] > 3.4], rod)
    (pole,) = (shape for shape in propose(cloud, Ground(cloud), drive(), SCHEMA) if shape.form == "pole")
    assert pole.centre == pytest.approx((1, 6, 4), abs=0.1)


def test_a_new_category_is_proposed_by_size_but_never_asserted():
    schema = SCHEMA.model_copy(update={"categories": {"bench": Category(form="upright", width_m=(1.2, 2.2))}})
    cloud, _ = cloud_of(block((0, 6, 0.45), (1.7, 0.5, 0.9), 3000))
    proposals = propose(cloud, Ground(cloud), drive(), schema)
    assert [proposal.category for proposal in proposals] == ["bench"]
    assert identify(proposals) == []


def test_an_empty_cloud_has_no_proposals():
    cloud = cloud_of()[0][np.empty(0, int)]
    assert propose(cloud, Ground(cloud), drive(), SCHEMA) == []


def test_the_real_junction(shared_data, tmp_path):
    survey = read_survey(shared_data / "surveys" / "palo-alto")
    cloud = open_cloud(survey, tmp_path).around(np.zeros(3), 30)
    proposals = propose(cloud, Ground(cloud), survey, SCHEMA)
    table = np.genfromtxt(survey.folder / "truth" / "assets.csv", delimiter=",", names=True, dtype=None)
    table = table[(table["ignore"] == 0) & ~np.isin(table["category"], ["manhole", "surveillance_camera"])]
    true = np.column_stack([table[axis] for axis in "xyz"]) - survey.origin
    miss_m = np.linalg.norm(true[:, None] - [proposal.centre for proposal in proposals], axis=2).min(axis=1)
    assert (miss_m < 0.6).mean() >= 0.85
    lights = np.array([found.centre for found in identify(proposals) if found.category == "street_light"])
    assert (
        np.linalg.norm(true[table["category"] == "street_light", None, :2] - lights[:, :2], axis=2).min(axis=1).max()
        < 0.3
    )
