import shutil
from dataclasses import replace
from functools import partial

import pytest
from safetensors.torch import load_file

from wayside.core.errors import WaysideError
from wayside.core.settings import Profile, Settings
from wayside.evals.attributes import Selection, evaluate_attributes
from wayside.models.vlm import Enquiry, Question
from wayside.models.vlm_local import LocalVlm
from wayside.training.lora import train_lora
from wayside.training.lora_steps import Lesson, Recipe, Tuning


@pytest.fixture
def settings(taught, tiny_qwen, tmp_path):
    return Settings(kb=shutil.copytree(taught.kb, tmp_path / "kb"), vlm_model=tiny_qwen)


def test_a_tuned_qwen_beats_its_base_on_unseen_pictures(settings, labels):
    tuned = train_lora(settings, recipe=Recipe(steps=25, batch=4, learning_rate=5e-3))
    assert (tuned.training_pictures, tuned.validation_pictures) == (10, 2)
    assert (tuned.adapter / "loss.png").stat().st_size > 1000
    assert all("language_model" in name for name in load_file(tuned.adapter / "adapter_model.safetensors"))
    rows = evaluate_attributes(
        [labels], replace(settings, adapter="tuned"), Selection("test"), ["zero_shot", "both"]
    ).rows
    assert rows["both"]["balanced"] == 1 > rows["zero_shot"]["balanced"]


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
