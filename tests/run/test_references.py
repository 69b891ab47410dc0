"""A later survey's comparison with earlier pictures, with a scripted VLM behind the real interface."""

import numpy as np
import pytest

import wayside
from wayside.agents.comprehension import agent
from wayside.core.settings import Settings
from wayside.evals.benchmarks.whole_run import contents
from wayside.models.vlm import Vlm


class SeesGraffiti(Vlm):
    name, adapter = "SmolVLM, scripted", None

    def __init__(self):
        self.pairs = []

    def score(self, enquiries):
        self.pairs += [enquiry.images for enquiry in enquiries if len(enquiry.images) == 2]
        return [[self._answer(question) for question in enquiry.questions] for enquiry in enquiries]

    def _answer(self, question):
        if "Judge picture 2" not in question.text:
            return np.full(len(question.options), 1 / len(question.options))
        return np.array([0.01, 0.99] if "has graffiti" in question.text else [0.99, 0.01])

    def write(self, images, prompt, max_tokens=48):
        raise AssertionError("a small model reads no text")


def test_a_reference_is_used_only_when_trusted_and_raises_an_order(tmp_path, monkeypatch):
    pytest.importorskip("open3d", exc_type=ImportError)
    vlm = SeesGraffiti()
    monkeypatch.setattr(agent, "load_vlm", lambda settings: vlm)
    street = {"seed": 4, "length_m": 20, "image_width_px": 1024, "boxes": True, "cloud": False, "defect_share": 0}
    for name in ("before", "after"):
        wayside.simulate(tmp_path / name, later=name == "after", change_share=0, **street)
        wayside.run(tmp_path / name, tmp_path / "out")
    assert not vlm.pairs

    inventory = wayside.run(tmp_path / "after", tmp_path / "out", Settings(trusts_references=True))
    daubed = [asset for asset in inventory.assets() if asset.reference and asset.category != "manhole"]
    assert daubed
    for asset in daubed:
        assert asset.change == "changed"
        assert asset.reference.earlier in [view.crop for view in inventory.history(asset.id)[0].asset.views]
    assert {order.asset_id for order in inventory.work_orders() if order.finding == "graffiti"} == {
        asset.id for asset in daubed
    }

    before, asked = contents(tmp_path / "out"), len(vlm.pairs)
    wayside.run(tmp_path / "after", tmp_path / "out", Settings(trusts_references=True))
    assert (contents(tmp_path / "out"), len(vlm.pairs)) == (before, asked)
