import datetime

import pytest
from matplotlib.figure import Figure

from tests.inventory.streets import asset, drive, record
from wayside.agents.decision import decide
from wayside.agents.decision.policy import copy_policy
from wayside.core.errors import WaysideError
from wayside.core.records import Status
from wayside.core.settings import Settings
from wayside.inventory import review
from wayside.knowledge_base.standards import Standards, add_standard

TEXT_EMBEDDER = Settings().model("text_embedder")


@pytest.fixture
def surveyed(tmp_path):
    return lambda *assets: record(tmp_path / "out", drive(tmp_path / "first"), assets)


def test_orders_are_ranked_dated_and_cite_stored_clauses(surveyed):
    inventory = surveyed(
        asset("traffic_sign", 1, surface="faded", type="guide"),
        asset("traffic_sign", 5, posture="tilted", lean=12),
        asset("trash_bin", 9, fullness="full"),
        asset("manhole", 13, safety="missing"),
        asset("manhole", 17, safety="missing", status=Status.REJECTED),
    )
    orders = decide(inventory, Settings())
    # The survey was on a Friday, so two working days end on the Tuesday.
    assert [(order.asset_id, order.action, order.priority, order.due) for order in orders] == [
        ("MH-001", "make_safe", 1, datetime.date(2026, 3, 6)),
        ("TB-001", "empty", 2, datetime.date(2026, 3, 10)),
        ("TS-002", "repair", 3, datetime.date(2026, 4, 3)),
        ("TS-001", "replace", 4, datetime.date(2026, 9, 2)),
    ]
    stored = {clause.id: (clause.citation, clause.text) for clause in Standards(None, TEXT_EMBEDDER).clauses}
    for order, number in zip(orders, ["P1", "P5", "2A.17", "2A.19"], strict=True):
        assert stored[order.clause_id] == (order.citation, order.clause_text)
        assert number in order.citation
        assert "policy" in order.deadline_basis
    revision = inventory.revision
    assert decide(inventory, Settings()) == inventory.work_orders() == orders
    assert inventory.revision == revision


@pytest.mark.parametrize("doubt", [{"safety": "?missing"}, {"confidence": 0.6}, {"status": Status.REVIEW}], ids=str)
def test_an_unsure_hazard_is_inspected_at_once_and_never_repaired(surveyed, doubt):
    (order,) = decide(surveyed(asset("manhole", 1, **{"safety": "missing"} | doubt)), Settings())
    assert (order.action, order.priority, order.sure) == ("inspect", 1, False)


def test_no_model_is_loaded_when_there_is_nothing_to_decide(surveyed):
    inventory = surveyed(asset("traffic_sign", 1, condition="intact", surface="?faded", confidence=0.55))
    assert decide(inventory, Settings(text_embedder_model="/no/such/model")) == []


def test_a_missing_asset_is_ordered_but_a_cone_is_not(surveyed, tmp_path):
    inventory = surveyed(asset("fire_hydrant", 10, condition="damaged"), asset("traffic_cone", 20))
    record(inventory.folder, drive(tmp_path / "later", points=[]), [])
    assert set(inventory.table()["change"]) == {"missing"}
    (order,) = decide(inventory, Settings())
    assert (order.asset_id, order.finding) == ("FH-001", "missing")
    assert "clear view" in order.evidence


def test_one_asset_can_be_decided_again_after_a_correction(surveyed):
    inventory = surveyed(asset("manhole", 1, safety="missing"), asset("trash_bin", 9, fullness="full"))
    decide(inventory, Settings())
    review.correct(inventory, "MH-001", "depot", {"safety": "intact"})
    assert [(order.rank, order.asset_id) for order in decide(inventory, Settings(), only={"MH-001"})] == [(1, "TB-001")]


def test_the_policy_can_be_edited(surveyed):
    inventory = surveyed(asset("street_light", 1, lean=3), asset("street_light", 9, lean=1))
    path = copy_policy(inventory.folder)
    rule = '[[rules]]\ncategories = ["lamp post"]\nnames = "leaning"\nabove = { lean_deg = 2 }\npriority = "urgent"\n'
    path.write_text(path.read_text() + rule)
    (order,) = decide(inventory, Settings())
    assert (order.asset_id, order.finding, order.priority) == ("SL-001", "leaning", 2)

    for right, wrong in (('"urgent"\n', '"soon"\n'), ("lamp post", "lamp"), ("lean_deg", "tilt"), ("{", "")):
        path.write_text(copy_policy(inventory.folder / "fresh").read_text() + rule.replace(right, wrong))
        with pytest.raises(WaysideError):
            decide(inventory, Settings())
    assert inventory.work_orders() == [order]


def write_markdown(path):
    path.write_text(
        "# County manual\n## Covers\n4.2 An open manhole, or one with no cover, is fenced off within two hours.\n\n"
        "4.3 Grass verges are mown twice a year.\n"
    )


def write_pdf(path):
    figure = Figure()
    figure.text(0, 0.8, "4.2 An open manhole, or one with no cover, is fenced off within two hours.")
    figure.text(0, 0.6, "4.3 Grass verges are mown twice a year.")
    figure.savefig(path)


@pytest.mark.parametrize(
    ("name", "write", "citation"),
    [("manual.md", write_markdown, "County manual, Covers, 4.2"), ("manual.pdf", write_pdf, "manual, page 1, 4.2")],
)
def test_an_authority_s_own_standard_is_cited_where_it_applies(surveyed, tmp_path, name, write, citation):
    write(tmp_path / name)
    assert len(add_standard(tmp_path / name, tmp_path / "kb")) == 2
    inventory = surveyed(asset("manhole", 1, safety="missing"), asset("traffic_sign", 9, condition="damaged"))
    cover, sign = decide(inventory, Settings(kb=tmp_path / "kb"))
    assert cover.citation == citation
    assert cover.clause_text.endswith("within two hours.")
    assert "2A.19" in sign.citation


@pytest.mark.parametrize(("name", "content"), [("a.pdf", "not a PDF"), ("a.md", "# Only a title"), ("a.docx", "text")])
def test_an_unreadable_standard_is_refused_and_not_kept(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(WaysideError, match=name):
        add_standard(tmp_path / name, tmp_path / "kb")
    assert not (tmp_path / "kb").exists()
