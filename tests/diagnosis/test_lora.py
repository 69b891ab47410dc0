import shutil
from dataclasses import replace
from functools import partial

import pytest
from safetensors.torch import load_file

from wayside.core.errors import WaysideError
from wayside.core.settings import Profile, Settings
from wayside.evals.attributes import Selection, evaluate_attributes
from wayside.knowledge_base.questions import question_about
from wayside.knowledge_base.schema import load_schema
from wayside.models.vlm import Enquiry, Question
from wayside.models.vlm_local import LocalVlm
from wayside.training.lora import train_lora
from wayside.training.lora_steps import Lesson, Recipe, Tuning


@pytest.fixture
def settings(taught, tiny_qwen, tmp_path):
    return Settings(kb=shutil.copytree(taught.kb, tmp_path / "kb"), vlm_model=tiny_qwen)


def test_a_saved_adapter_knows_what_it_was_taught(settings, labels, manhole):
    tuned = train_lora(settings, recipe=Recipe(steps=50, batch=4, learning_rate=1e-3))
    assert (tuned.training_pictures, tuned.validation_pictures) == (10, 2)
    assert (tuned.adapter / "loss.png").stat().st_size > 1000
    assert all("language_model" in name for name in load_file(tuned.adapter / "adapter_model.safetensors"))
    rows = evaluate_attributes(
        [labels], replace(settings, adapter="tuned"), Selection("test"), ["zero_shot", "both"]
    ).rows
    assert rows["both"]["calibration_error"] != rows["zero_shot"]["calibration_error"]

    # A random model has no sense to generalise with, so it is judged on the pictures that it saw.
    question = question_about("manhole", "lid", load_schema(settings.kb).categories["manhole"].attributes["lid"])
    enquiries = [Enquiry([manhole(seed % 2, seed)], [question]) for seed in range(12)]
    base, taught = (
        sum(reply[0].argmax() == seed % 2 for seed, reply in enumerate(vlm.score(enquiries)))
        for vlm in (LocalVlm(settings.vlm_model), LocalVlm(settings.vlm_model, str(tuned.adapter)))
    )
    assert taught >= 9 > base


def test_the_full_profile_trains_with_exemplars_shown(settings, monkeypatch):
    counts = []
    original = LocalVlm.log_probabilities

    def counting(vlm, enquiries):
        counts.extend(len(enquiry.images) for enquiry in enquiries)
        return original(vlm, enquiries)

    monkeypatch.setattr(LocalVlm, "log_probabilities", counting)
    train_lora(replace(settings, profile=Profile.FULL), recipe=Recipe(steps=1, batch=1))
    assert set(counts) == {3}  # the crop, and the nearest exemplar of each value


def test_a_resumed_run_ends_where_an_unbroken_one_does(tiny_qwen, tmp_path):
    lessons = [Lesson(partial(Enquiry, [], [Question(f"{n}?", ("Yes", "No"))]), [n % 2]) for n in range(6)]

    def tune(folder, stop_after=None, fingerprint="same"):
        tuning = Tuning(LocalVlm(tiny_qwen), Recipe(steps=13, batch=2), tmp_path / folder, fingerprint)
        steps = []
        for step in tuning.run(lessons, lessons[:2]):
            steps.append(step)
            if step == stop_after:
                break
        return steps, tuning.history.losses

    tune("broken", stop_after=11)
    steps, losses = tune("broken")
    assert steps == [11, 12, 13]
    assert losses == pytest.approx(tune("whole")[1])
    assert tune("broken", stop_after=1, fingerprint="other data")[0] == [1]


def test_an_empty_knowledge_base_is_refused(tmp_path):
    with pytest.raises(WaysideError, match="exemplars of two values"):
        train_lora(Settings(kb=tmp_path))
