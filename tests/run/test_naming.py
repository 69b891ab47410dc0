"""How the pictures, the detector and the cloud are weighed when they name a thing differently."""

from pathlib import Path

import pytest

from wayside.agents.job import Job
from wayside.agents.perception.locating import _name
from wayside.agents.verification.case import Case
from wayside.agents.verification.existence import rival
from wayside.core.records import Asset, Support
from wayside.core.settings import Settings

JOB = Job(Path(), Path(), Settings())


def seen_as(category, looks, **support):
    return Asset(id="", category=category, position=(0, 0, 0), support=Support(looks={"0.jpg": looks}, **support))


@pytest.mark.parametrize(("plate_fit", "expected"), [(0.95, "traffic_sign"), (0.6, "signal_light")])
def test_a_clean_scan_of_a_plate_rules_out_a_signal_head(plate_fit, expected):
    asset = seen_as("traffic_sign", {"traffic_sign": 0.3, "signal_light": 0.7})
    _name(JOB, asset, {"traffic_sign": plate_fit, "signal_light": 0.1})
    assert asset.category == expected


@pytest.mark.parametrize(
    ("boxed_as", "looks_like", "asked"), [("fire_hydrant", "trash_bin", True), ("signal_light", "traffic_sign", False)]
)
def test_a_sure_detector_outranks_the_pictures_only_for_what_is_mounted(boxed_as, looks_like, asked):
    asset = seen_as(boxed_as, {boxed_as: 0.02, looks_like: 0.9}, boxes=0.9)
    verdict = rival(Case(JOB, None, asset, []))
    assert (verdict is not None and verdict.subject == looks_like) == asked
