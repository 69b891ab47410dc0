from tests.inventory.streets import UTM, asset, drive, record
from wayside.agents.decision import decide
from wayside.core.settings import Settings
from wayside.evals.updating import evaluate_resurvey
from wayside.evals.updating_orders import evaluate_orders
from wayside.evals.updating_stability import alternate_stations
from wayside.survey.readers import read_survey


def write_truth(survey, name, header, rows):
    lines = [
        ",".join(map(str, [number, each.category, *each.position, *cells]))
        for number, (each, *cells) in enumerate(rows)
    ]
    (survey.folder / "truth").mkdir()
    (survey.folder / "truth" / name).write_text("\n".join([f"id,category,x,y,z,{header}", *lines]))


def test_false_and_overlooked_changes_both_count(tmp_path):
    gone, hidden, added = asset("fire_hydrant", 5), asset("fire_hydrant", 20), asset("trash_bin", 30)
    record(tmp_path / "out", drive(tmp_path / "first"), [gone, hidden])
    later = drive(tmp_path / "later", points=[])
    record(tmp_path / "out", later, [added])
    fates = [(gone, "missing", 0), (hidden, "unchanged", 1), (added, "new", 0), (asset("trash_bin", 38), "new", 0)]
    write_truth(later, "changes.csv", "change,hidden,cause", fates)
    report = evaluate_resurvey(tmp_path / "out", later.folder)
    assert (report.rows["missing"]["precision"], report.rows["missing"]["recall"]) == (0.5, 1)
    assert (report.rows["new"]["precision"], report.rows["new"]["recall"]) == (1, 0.5)
    assert report.details["hidden_but_missing_share"] == 1


def test_an_order_for_the_wrong_defect_leaves_its_hazard_overlooked(tmp_path):
    right, wrong = asset("manhole", 5, safety="missing"), asset("manhole", 20, safety="broken")
    survey = drive(tmp_path / "first")
    decide(record(tmp_path / "out", survey, [right, wrong]), Settings())
    write_truth(survey, "assets.csv", "defects,ignore", [(right, "open", 0), (wrong, "open", 0)])
    report = evaluate_orders(tmp_path / "out", survey.folder, Settings())
    assert (report.rows["all"]["precision"], report.rows["all"]["recall"]) == (0.5, 0.5)
    assert report.details["hazards_not_in_top_priority"] == [("1", "open")]


def test_alternate_stations_share_the_cloud_and_no_frame(tmp_path):
    survey = drive(tmp_path / "first", points=[])
    even, odd = map(read_survey, alternate_stations(survey.folder, tmp_path / "halves"))
    assert (even.images, odd.images) == (survey.images[::2], survey.images[1::2])
    assert odd.origin[0] == UTM[0] + 5
    assert odd.cloud_files[0].samefile(even.cloud_files[0])
