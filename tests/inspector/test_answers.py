import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.inspector.street import small_street
from wayside.agents.inspector import Inspector
from wayside.agents.inspector.language.lexicon import vocabulary
from wayside.core.errors import WaysideError
from wayside.core.settings import Settings
from wayside.evals.questions import evaluate_questions, write_tuning_data
from wayside.inventory.register import import_register
from wayside.inventory.store import Inventory
from wayside.knowledge_base.schema import load_schema
from wayside.models.text_encoder import load_text_encoder
from wayside.models.vlm import Written

WAYSIDE = Path(sys.executable).with_name("wayside")
WORDS = [phrases[0] for section in ("grammar", "fields", "categories") for phrases in vocabulary()[section].values()]


@pytest.mark.parametrize(
    ("question", "value", "asset_ids"),
    [
        ("how many bins are full", 1, ["TB-1"]),
        ("how many bins are missing", 1, ["TB-3"]),
        ("how many damaged signs", 1, ["TS-2"]),
        ("how many signs were rejected", 1, ["TS-3"]),
        ("how many lamps are not damaged", 1, ["SL-1"]),
        ("any missing manhole covers?", True, ["MH-1"]),
        ("which signs are white", None, ["TS-1"]),
        ("whats the tallest lamp post", None, ["SL-2"]),
        ("which bin is closest to sl 001, and how far is it?", 5.0, ["TB-1"]),
        ("more cones or bins?", "trash_bin", ["TB-1", "TB-2"]),
        ("what should we fix first?", None, ["MH-1"]),
        ("what else is on the same pole as TS-1", None, ["SL-1", "TS-2"]),
        ("how many hydrants", 0, []),
        ("which lamps are above average height", None, ["SL-2"]),
    ],
)
def test_answers(inspector, question, value, asset_ids):
    answer = inspector.ask(question, question)
    assert (answer.value, answer.asset_ids, answer.declined) == (value, asset_ids, False)
    assert answer.answer.startswith("Read as: ")


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        ("is SL-2 damaged", "does not record the condition of SL-2"),
        ("how many cones are red", "does not record"),
        ("how many ramps", "do not understand"),
        ("how tall is SL-9", "no asset SL-9"),
        ("why was this one rejected?", "which asset"),
        ("", "no question"),
        ("signs " * 200, "too long"),
    ],
)
def test_declines(inspector, question, reason):
    answer = inspector.ask(question, question)
    assert (answer.declined, answer.value, answer.asset_ids) == (True, None, [])
    assert reason in answer.answer


@pytest.mark.parametrize(
    ("questions", "words"),
    [
        (["which signs were rejected", "why was this one rejected?"], "travels with a lorry"),
        (["how many lamps are intact"], "cannot tell for 1 other asset"),
        (["what is TB-1 for"], "Collects litter"),
        (["what does the standard require for signs"], "MUTCD"),
        (["history of SL-1"], "street: recorded"),
        (["show TS-1"], "crop.jpg"),
    ],
)
def test_other_tools(inspector, questions, words):
    assert words in [inspector.ask(question, questions[0]) for question in questions][-1].answer


def test_export_holds_only_the_selection(inspector, street):
    inspector.ask("full bins", "export")
    inspector.ask("export those as csv", "export")
    (path,) = (street / "exports").iterdir()
    assert [line.split(",")[0] for line in path.read_text().splitlines()[1:]] == ["TB-1"]


def test_no_number_comes_from_the_vision_model(inspector, monkeypatch):
    class Scripted:
        name, is_small = "scripted", False

        def write(self, images, prompt):
            assert images[0].shape == (64, 64, 3) and "stickers" in prompt
            return Written("Three stickers, 40 cm wide", 1)

    monkeypatch.setattr("wayside.models.vlm_loading.load_vlm", lambda settings: Scripted())
    said = inspector.ask("look at TS-1: are there stickers?").answer.split('"')[1]
    assert "stickers" in said and "Three" not in said and "40" not in said


def test_a_correction_waits_for_a_yes(tmp_path):
    inspector = Inspector(small_street(tmp_path), who="tester")
    for reply, damaged in [("no", 0), ("how many bins", 0), ("yes", 1)]:
        assert inspector.ask("mark SL-1 as damaged").awaits_confirmation
        inspector.ask(reply)
        assert inspector.ask("how many lamps are damaged").value == damaged
    assert [made.who for made in Inventory(tmp_path).corrections()] == ["tester"]
    assert "SL-1" in (tmp_path / "work_orders.csv").read_text()


def test_vocabulary_comes_from_the_register(tmp_path):
    (tmp_path / "register.csv").write_text(
        "id,category,x,y,z,Street,ward,condition,working\n"
        "17,bench,0,0,0,North Road,A,poor,\n"
        "LP4,lamp post,3,4,0,Elm Rd,B,good,no\nLP5,lamp post,9,0,0,North Road,A,poor,yes\n"
    )
    import_register(tmp_path / "register.csv", tmp_path, load_schema())
    inspector = Inspector(tmp_path)
    expected = {
        "any benches on north road?": ["17"],
        "lamps in ward A": ["LP5"],
        "which lamps are damaged": ["LP5"],
        "which lamps are out of order": ["LP4"],
        "nearest lamp to bench 17": ["LP4"],
    }
    assert {question: inspector.ask(question, question).asset_ids for question in expected} == expected


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*WORDS, *["SL-1", "TB-2", "signs", "damaged", "20 m", "3", "is", "to"] * 10]), max_size=9)
)
def test_any_jumble_of_known_words_is_answered_or_declined(inspector, words):
    with suppress(WaysideError):
        assert inspector._loop.reader_for(inspector.desk.scene).read(" ".join(words)).calls


@pytest.mark.parametrize(("name", "share"), [("development", 0.97), ("held-out", 0.85)])
def test_written_questions(register, name, share):
    score = evaluate_questions(register, file=Path(__file__).parent / "data" / f"{name}.jsonl").scores["all"]
    assert score.right >= share * score.questions > 140


def test_the_score_can_fall(street, tmp_path):
    lines = [
        {"question": "how many bins", "value": 2},
        {"question": "how many bins", "value": 3},
        {"question": "any bins?", "value": 1},
        {"question": "how many yaks", "value": 0},
    ]
    (tmp_path / "questions.jsonl").write_text("\n".join(map(json.dumps, lines)))
    score = evaluate_questions(street, file=tmp_path / "questions.jsonl").scores["all"]
    assert (score.right, score.wrong, score.declined) == (1, 2, 1)
    (tmp_path / "questions.jsonl").write_text('{"question": "how many bins"}')
    with pytest.raises(WaysideError, match="line 1 expects nothing"):
        evaluate_questions(street, file=tmp_path / "questions.jsonl")


def test_generated_questions_cover_each_kind_and_become_tuning_data(register, tmp_path):
    scores = evaluate_questions(register, count=40).scores
    assert {"localization", "measurement", "functionality", "logicality", "multi-hop", "single-hop"} <= scores.keys()
    assert scores["all"].right >= 36
    assert write_tuning_data(register, tmp_path / "chats.jsonl", 5) == 5
    messages = json.loads((tmp_path / "chats.jsonl").read_text().splitlines()[0])["messages"]
    assert [message["role"] for message in messages] == ["system", "user", "assistant", "tool", "assistant"]


def test_ask_prints_only_json_and_declines_with_success(street):
    done = subprocess.run([WAYSIDE, "ask", street, "how many yaks", "--json"], capture_output=True, check=True)
    assert json.loads(done.stdout) | {"answer": ""} == {"answer": "", "value": None, "asset_ids": []}


def test_a_saved_chat_is_remembered_by_another_process(street):
    Inspector(street, saved=True).ask("which signs are within 10 m of SL-1", "monday")
    typed = "and how many of those are damaged?\n"
    shown = subprocess.run(
        [WAYSIDE, "chat", street, "--continue"], input=typed, capture_output=True, text=True, check=True
    ).stdout
    assert "> which signs are within" in shown and "1 traffic sign: TS-2." in shown


def test_the_numpy_encoder_matches_sentence_transformers():
    from sentence_transformers import SentenceTransformer

    name, texts = Settings().model("text_embedder"), ["a bin", "Where can firefighters get water?"]
    np.testing.assert_allclose(
        load_text_encoder(name).encode(texts), SentenceTransformer(name, device="cpu").encode(texts), atol=1e-4
    )
