"""A trained fusion of images and points, as one more source of evidence."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wayside.agents.comprehension.belief import Belief
from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError
from wayside.core.records import Measurement
from wayside.core.settings import Settings
from wayside.knowledge_base.index import Features
from wayside.tools.point_descriptor import describe_points

if TYPE_CHECKING:
    from wayside.models.fusion import Inputs

LEAST_RECOGNITION = 0.5  # of an asset that it takes for something else, it has nothing to say


def fusion_path(kb: Path) -> Path:
    return kb / "fusion" / "model.safetensors"


def image_rows(features: Features) -> Floats:
    return np.hstack([features.embeddings, features.textures])


def inputs_of(images: Floats, points: Floats | None) -> "Inputs | None":
    if points is None:
        return "image" if len(images) else None
    return "both" if len(images) else "points"


def opinion(tasks: Mapping[str, list[str]], logs: Mapping[str, Floats], belief: Belief) -> Floats | None:
    """Log probabilities of the belief's values. A value that it never saw counts as the least likely that it did."""
    from wayside.models.fusion import CATEGORY

    evidence = belief.evidence
    task = f"{evidence.category}/{evidence.name}"
    if task not in tasks or np.exp(logs[CATEGORY][tasks[CATEGORY].index(evidence.category)]) < LEAST_RECOGNITION:
        return None
    known = dict(zip(tasks[task], logs[task], strict=True))
    return np.array([known.get(value, logs[task].min()) for value in evidence.attribute.values])


class Fusion:
    def __init__(self, path: Path, embedder: str) -> None:
        from wayside.models.fusion import load_net

        self.net, self.digest = load_net(path), hashlib.sha256(path.read_bytes()).hexdigest()
        if self.net.card.embedder != embedder:
            raise WaysideError(
                f"{path}: was trained on {self.net.card.embedder}, not {embedder}. Train it again, or delete it."
            )

    def advise(
        self,
        beliefs: Mapping[str, Belief],
        features: Features,
        points: Floats | None,
        measurements: Mapping[str, Measurement],
    ) -> None:
        """Speaks only on the attributes, and with the inputs, for which training measured that it helps."""
        images, descriptor = image_rows(features), describe_points(points, measurements)
        if (inputs := inputs_of(images, descriptor)) is None:
            return
        says, logs = self.net.card.says.get(inputs, {}), self.net.predict(images, descriptor)
        for name, belief in beliefs.items():
            say = says.get(f"{belief.evidence.category}/{name}")
            if say and (logits := opinion(self.net.card.tasks, logs, belief)) is not None:
                belief.logits += say * logits
                belief.sources.append("fusion")


def load_fusion(settings: Settings) -> Fusion | None:
    path = settings.kb and fusion_path(settings.kb)
    return Fusion(path, settings.model("embedder")) if path and path.exists() else None
