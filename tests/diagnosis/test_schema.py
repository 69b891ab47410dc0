import pytest

from wayside.core.errors import WaysideError
from wayside.knowledge_base.schema import load_schema
from wayside.knowledge_base.teaching import extend_schema


def test_the_shipped_schema_has_ten_categories_that_can_each_show_a_defect():
    categories = load_schema().categories
    assert len(categories) == 10
    assert all(any(attribute.defects for attribute in kind.attributes.values()) for kind in categories.values())


def test_a_category_needs_only_its_name_which_beats_another_ones_alias(tmp_path):
    (tmp_path / "schema.toml").write_text('[trash_bin]\naliases = ["bin"]\n[bin]\n', encoding="utf-8-sig")
    assert load_schema(tmp_path).category_named("Bins") == "bin"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[bench\n", "not valid TOML.*line 1"),
        ("[bench]\nhieght_m = [1, 2]", "bench.hieght_m: no such setting"),
        ("[bench]\nheight_m = [2, 1]", "bench.height_m: the least must come first"),
        ("[bench.attributes.seat]\nvalues = []", "bench.attributes.seat.values"),
        ('[bench.attributes.seat]\nvalues = ["a", "A"]', "listed twice"),
        ('[bench.attributes.seat]\nvalues = ["a"]\ndefects.b = "damaged"', "'b' is not among its values"),
        ('[bench.attributes.seat]\nvalues = ["a"]\ndefects.a = "wobbly"', "should be 'damaged'"),
    ],
)
def test_a_bad_edit_is_named(tmp_path, text, message):
    (tmp_path / "schema.toml").write_text(text)
    with pytest.raises(WaysideError, match=f"schema.toml: .*{message}"):
        load_schema(tmp_path)


def test_an_open_lid_is_a_defect_of_a_manhole_but_not_of_a_bin(tmp_path):
    extend_schema(tmp_path, {name: {"flap": ["open", "shut"]} for name in ("manhole", "trash_bin")})
    schema = load_schema(tmp_path)
    assert [schema.defect(name, "flap", "open") for name in ("manhole", "trash_bin")] == ["open", None]


def test_teaching_keeps_a_persons_edits_and_repeats_to_no_effect(tmp_path):
    (tmp_path / "schema.toml").write_text('# Ours\n[bench.attributes]\nseat = { values = ["sound"] }\n')
    vocabulary = {"bench": {"seat": ["Sound", "split"], "paint": ["good", "worn"]}, "post box": {}}
    assert extend_schema(tmp_path, vocabulary, {("seat", "split"): "damaged"})
    text = (tmp_path / "schema.toml").read_text()
    assert not extend_schema(tmp_path, vocabulary)
    assert (tmp_path / "schema.toml").read_text() == text and text.startswith("# Ours")
    schema = load_schema(tmp_path)
    seat, paint = schema.categories["bench"].attributes.values()
    assert (seat.values, seat.defects, paint.subtle) == (["sound", "split"], {"split": "damaged"}, True)
    assert "post box" in schema.categories


def test_several_colours_have_one_spelling(tmp_path):
    extend_schema(tmp_path, {"fire_hydrant": {"color": ["silver, Red", "red+silver"]}})
    colour = load_schema(tmp_path).categories["fire_hydrant"].attributes["color"]
    assert colour.values == ["red", "yellow", "silver", "red+silver"]
    assert colour.spelling("Silver/red") == "red+silver"


def test_a_column_of_free_text_is_refused_and_nothing_is_written(tmp_path):
    with pytest.raises(WaysideError, match="manhole note has 300 different values"):
        extend_schema(tmp_path, {"manhole": {"note": list(map(str, range(300)))}})
    assert not (tmp_path / "schema.toml").exists()


@pytest.mark.parametrize(
    ("category", "values", "borrowed"),
    [
        (
            "manhole",
            ["closed", "open"],
            {"closed": "an intact manhole cover", "open": "an open manhole, a dark hole with no cover"},
        ),
        ("manhole", ["closed", "bolted", "open"], {}),
        ("manhole", ["clean", "dirty"], {}),
        ("traffic_sign", ["sound", "damaged"], {}),
    ],
)
def test_a_taught_attribute_borrows_phrases_only_where_each_value_has_its_like(tmp_path, category, values, borrowed):
    extend_schema(tmp_path, {category: {"taught": values}})
    assert load_schema(tmp_path).categories[category].borrowed_phrases("taught") == borrowed
