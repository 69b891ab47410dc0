import numpy as np
import pytest
from scipy.special import softmax

from wayside.core.settings import Settings
from wayside.knowledge_base.evidence import Knowledge
from wayside.knowledge_base.exemplars import ExemplarStore, Labelled
from wayside.knowledge_base.head import Contrasts, Head, Looks
from wayside.knowledge_base.index import Features
from wayside.knowledge_base.motifs import Motifs
from wayside.knowledge_base.wear import to_paint


@pytest.mark.parametrize(("signal", "least_recall", "most_confidence"), [(4.0, 0.85, 1.0), (0.0, 0.0, 0.65)])
def test_the_head_hears_a_rare_value_and_is_not_fooled_by_groups(signal, least_recall, most_confidence):
    random = np.random.default_rng(0)

    def draw(rare, common):
        labels = np.repeat([1] * rare + [0] * common, 4)
        groups = np.repeat(np.arange(rare + common), 4)
        vectors = random.normal(size=(rare + common, 40))[groups] + random.normal(0, 0.2, (len(groups), 40))
        vectors[:, 0] += signal * labels
        return Looks(vectors, *random.normal(size=(2, len(groups), 8))), labels, groups, np.zeros((len(groups), 2))

    head = Head(*draw(6, 60))
    features, labels, _, zero_shot = draw(50, 50)
    probabilities = softmax(head.logits(features, zero_shot), axis=1)
    assert all((probabilities.argmax(1)[labels == value] == value).mean() >= least_recall for value in (0, 1))
    assert probabilities.max(1).mean() <= most_confidence


def test_a_small_thing_anywhere_in_the_picture_is_found_by_its_motif():
    random = np.random.default_rng(0)
    scenery, litter = np.split(random.normal(size=(21, 64)), [20])
    labels = np.arange(400) % 2
    parts = scenery[random.integers(20, size=(400, 49))]
    parts[labels == 1, random.integers(49, size=200)] = litter
    parts += random.normal(0, 0.5, parts.shape)
    taught, new = np.split(np.arange(400), [200])
    nothing = np.zeros((200, 2))

    def accuracy(motifs):
        looks = Looks(parts.mean(1), parts.std(1), motifs)
        head = Head(looks.take(taught), labels[taught], taught, nothing)
        return (head.logits(looks.take(new), nothing).argmax(1) == labels[new]).mean()

    assert accuracy(Motifs(parts[taught]).presence(parts)) > 0.95
    assert accuracy(random.normal(size=(400, 256))) < 0.9


def test_altered_copies_teach_what_differs_and_not_what_came_with_it():
    random = np.random.default_rng(0)

    def draw(wear, make):
        vectors = random.normal(0, 0.5, (len(wear), 10))
        vectors[:, 0] += 3 * wear
        vectors[:, 1] += 6 * make
        return Looks(vectors, vectors, vectors)

    worn = np.arange(20) % 2
    taught, sound = draw(worn, make=worn), np.flatnonzero(worn == 0)
    copies = Looks(*(rows + 3 * np.eye(10)[0] for rows in taught.take(sound)))
    truth = np.arange(400) % 2
    new = draw(truth, make=np.arange(400) // 2 % 2)

    def accuracy(contrasts):
        head = Head(taught, worn, np.arange(20), np.zeros((20, 2)), contrasts)
        return (head.logits(new, np.zeros((400, 2))).argmax(1) == truth).mean()

    assert accuracy(Contrasts(sound, copies, np.array([0, 1.0]))) > accuracy(None) + 0.1


@pytest.mark.parametrize(
    ("values", "rows"),
    [(["Good", "poor", "", "excellent"], [0, 3]), (["good", "leaning", "good", "good"], []), (["poor"] * 4, [])],
)
def test_wear_is_painted_only_on_sound_exemplars_of_an_attribute_that_grades_it(values, rows):
    assert to_paint("abcd", values) == rows


def test_painted_wear_is_made_when_learning_is_never_an_exemplar_and_goes_with_its_source(
    tmp_path, manhole, monkeypatch
):
    settings = Settings(kb=tmp_path / "kb")
    store = ExemplarStore(settings)
    pictures = [manhole(False, 0), np.zeros((2, 1, 3), np.uint8), manhole(True, 1)]
    grades = ["good", "good", "poor"]
    added = store.add(
        [Labelled(image, "manhole", {"grade": grade}) for image, grade in zip(pictures, grades, strict=True)]
    )
    monkeypatch.delattr(Features, "of")
    evidence = Knowledge(settings, store.read()).about("manhole")["grade"]
    assert evidence.head and evidence.exemplars == added.exemplars

    def files_of_the_first():
        return len(list((settings.kb / "index").glob(f"parts-*/{added.exemplars[0].id}*")))

    assert files_of_the_first() == 6
    store.remove([added.exemplars[0].id])
    assert files_of_the_first() == 0


def test_grades_taught_to_a_shipped_attribute_do_not_share_their_doubt_with_its_values(tmp_path, manhole):
    settings = Settings(kb=tmp_path / "kb")
    grades = [{"condition": "poor" if seed % 2 else "good"} for seed in range(4)]
    items = [Labelled(manhole(seed % 2, seed), "traffic_sign", labels) for seed, labels in enumerate(grades)]
    evidence = Knowledge(settings, ExemplarStore(settings).add(items).exemplars).about("traffic_sign")["condition"]
    logits, _ = evidence.weigh(Features.of([manhole(True, 9)], settings.model("embedder")))
    chances = dict(zip(evidence.attribute.values, softmax(logits[0]), strict=True))
    assert chances["intact"] + chances["damaged"] < 0.02 and chances["poor"] > 0.8
