"""Tunes a projector and a LoRA adapter, so that the VLM answers questions about an asset from its joint embedding."""

import hashlib
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import get_args

from safetensors.torch import save_file

from wayside.agents.comprehension.fusion import inputs_of
from wayside.core.files import replacing
from wayside.core.progress import track
from wayside.core.settings import Settings
from wayside.knowledge_base.questions import question_about
from wayside.knowledge_base.schema import Attribute
from wayside.models.fusion import FusionNet, Inputs, load_net
from wayside.models.fusion_vlm import PROJECTOR_FILE, FusedEnquiry, FusedVlm
from wayside.training.fusion_samples import Sample
from wayside.training.lora_steps import Lesson, Recipe, Tuning

PROJECTOR_RATE = 1e-3
MOST_VALIDATED = 24


def adapter_beside(model: Path) -> Path:
    """Named by the fusion model's content, since the projector fits no other."""
    return model.with_name(f"vlm-{hashlib.sha256(model.read_bytes()).hexdigest()[:12]}")


def forget_soft_tokens(model: Path) -> None:
    """Removes the adapters of earlier fusion models."""
    for folder in set(model.parent.glob("vlm-*")) - {adapter_beside(model)}:
        shutil.rmtree(folder)


def lesson_about(sample: Sample, net: FusionNet) -> Lesson:
    """What the asset is, and each of its labelled attributes."""
    questions, answers = [], []
    for task, value in sample.labels.items():
        if value in (values := net.card.tasks.get(task, [])):
            category, _, name = task.rpartition("/")
            questions.append(question_about(category or "roadside asset", name, Attribute(values=values)))
            answers.append(values.index(value))
    return Lesson(partial(FusedEnquiry, [], questions, net.embed(sample.images, sample.descriptor)), answers)


class _SoftTuning(Tuning):
    _vlm: FusedVlm

    def _resume(self, path: Path) -> None:
        """The projector joins the weights before a checkpoint is read into them."""
        projector = self._vlm.projector
        self._weights |= dict(projector.named_parameters("projector"))
        self._optimiser.add_param_group({"params": list(projector.parameters()), "lr": PROJECTOR_RATE})
        super()._resume(path)

    def _validate(self, step: int, lessons: Sequence[Lesson], out: Path) -> None:
        super()._validate(step, lessons, out)
        if self.history.saved_step == step:
            with replacing(out / PROJECTOR_FILE) as draft:
                save_file(self._vlm.projector.state_dict(), draft)


def train_soft_tokens(model: Path, samples: Sequence[Sample], settings: Settings, steps: int) -> Path:
    """The fusion network stays as it is. Repeated, this resumes."""
    net, out = load_net(model), adapter_beside(model)
    stride = max(len(samples) // MOST_VALIDATED, 6)
    reduced = [
        sample.having(inputs) for row, sample in enumerate(samples) if row % stride for inputs in get_args(Inputs)
    ]
    lessons = [lesson_about(sample, net) for sample in reduced if inputs_of(sample.images, sample.descriptor)]
    validation = [lesson_about(sample, net) for sample in samples[::stride]]
    recipe, name = Recipe(steps=steps, batch=4), settings.model("vlm")
    tuning = _SoftTuning(FusedVlm(name), recipe, out, repr((name, recipe)))
    for _ in track(tuning.run(lessons, validation), "Tuning the VLM", steps - len(tuning.history.losses)):
        pass
    return out
