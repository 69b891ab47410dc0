"""The image-difference paper's protocol: few-shot classification of conditions, with and without a reference."""

import tempfile
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
from scipy.stats import ttest_rel
from sklearn.metrics import f1_score

from wayside.core.arrays import Floats, Mask
from wayside.core.errors import WaysideError
from wayside.core.images import read_image
from wayside.core.progress import track
from wayside.core.settings import Settings
from wayside.core.tables import read_table
from wayside.evals import change_encoders
from wayside.evals.reporting import Report, Row
from wayside.knowledge_base.pairs import LabelledPair, read_pairs
from wayside.knowledge_base.schema import NO_DEFECT, in_words, load_schema
from wayside.models.embedder import load_embedder
from wayside.models.vlm_local import LocalVlm
from wayside.training.lora_pairs import pair_lessons, predicted_conditions, split_pairs, with_references_as_sound
from wayside.training.lora_steps import Recipe, Tuning

PIPELINES = ("instruction", *change_encoders.PIPELINES)
TEST_SHARE = 0.5


@dataclass(frozen=True)
class Protocol:
    shots: Sequence[int] = (0, 1, 2, 4, 8)
    splits: int = 5
    pipelines: Sequence[str] = PIPELINES
    steps: int = 40  # of LoRA, for each split, number of shots, and use of the reference
    most_tested: int | None = None
    category: str = "traffic_sign"


def evaluate_change(path: Path, settings: Settings, protocol: Protocol | None = None) -> Report:
    protocol, schema = protocol or Protocol(), load_schema(settings.kb)
    if strange := [name for name in protocol.pipelines if name not in PIPELINES]:
        raise WaysideError(f"--pipeline {strange[0]}: choose among {', '.join(PIPELINES)}.")
    category = schema.require_category(protocol.category)
    pairs = [pair for pair in read_pairs(path, schema) if pair.category == category]
    if len({pair.group for pair in pairs}) < 2:
        raise WaysideError(f"{path}: has under two groups of {category}. Add pairs, or name another --category.")
    scores: dict[tuple[str, int, bool], list[tuple[float, float]]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        trial = _Trial(pairs, settings, protocol, Path(scratch))
        cases = list(product(protocol.pipelines, protocol.shots, range(protocol.splits), (True, False)))
        for pipeline, shots, split, paired in track(cases, "Classifying"):
            pool, test = split_pairs(pairs, TEST_SHARE, split)
            test = [test[row] for row in np.random.default_rng(split).permutation(len(test))[: protocol.most_tested]]
            taught = with_references_as_sound(_few(pool, shots, split))
            if (said := trial.classify(pipeline, taught, test, paired, split)) is not None:
                scores[pipeline, shots, paired].append(trial.f1s(test, said))
    rows = {
        f"{pipeline}, {shots}-shot": _row(np.array(own), np.array(scores[pipeline, shots, False]))
        for (pipeline, shots, paired), own in scores.items()
        if paired
    }
    notes = [
        f"Means of {protocol.splits} splits by group. `_alone` is without the reference; p is a paired t-test's.",
        *(["The defects are synthesized."] if "yes" in set(read_table(path).get("synthesized", ())) else []),
    ]
    details = {" ".join(map(str, key)): own for key, own in scores.items()}
    return Report(f"Conditions of {len(pairs)} pairs of {in_words(category)}", rows, details, notes)


def _few(pool: Sequence[LabelledPair], shots: int, seed: int) -> list[LabelledPair]:
    """Up to `shots` pairs for each condition."""
    shuffled = [pool[row] for row in np.random.default_rng(seed).permutation(len(pool))]
    names = sorted({name for pair in pool for name in pair.conditions})
    chosen = (pair for name in names for pair in [each for each in shuffled if name in each.conditions][:shots])
    return list(dict.fromkeys(chosen))


def _row(paired: Floats, alone: Floats) -> Row:
    row: Row = {}
    for name, own, other in zip(("presence_f1", "macro_f1"), paired.T, alone.T, strict=True):
        varies = np.ptp(own - other) > 1e-9
        row |= {name: own.mean(), f"{name}_alone": other.mean()}
        row[f"{name}_p"] = float(ttest_rel(own, other).pvalue) if varies else None
    return row


class _Trial:
    def __init__(self, pairs: Sequence[LabelledPair], settings: Settings, protocol: Protocol, scratch: Path) -> None:
        self.pairs, self.settings, self.protocol, self.scratch = pairs, settings, protocol, scratch
        self.schema = load_schema(settings.kb)
        self.conditions = self.schema.categories[pairs[0].category].conditions

    def labels(self, pairs: Sequence[LabelledPair]) -> Mask:
        return np.array([[name in pair.conditions for name in self.conditions] for pair in pairs], bool)

    def f1s(self, test: Sequence[LabelledPair], said: Mask) -> tuple[float, float]:
        """Of a defect's presence, by the flag; and the mean over the conditions that the test pairs show."""
        true, flag = self.labels(test), list(self.conditions).index(NO_DEFECT)
        each = f1_score(true, said, average=None, zero_division=0)
        return f1_score(~true[:, flag], ~said[:, flag], zero_division=0), float(each[true.any(axis=0)].mean())

    def classify(
        self, pipeline: str, taught: Sequence[LabelledPair], test: Sequence[LabelledPair], paired: bool, seed: int
    ) -> Mask | None:
        if pipeline != "instruction":
            taught_tokens, test_tokens = (
                np.array([[self._tokens[pair.image], self._tokens[pair.reference]] for pair in pairs])
                for pairs in (taught, test)
            )
            labels = self.labels(taught)
            return change_encoders.classify(pipeline, self._texts, taught_tokens, labels, test_tokens, paired, seed)
        vlm = LocalVlm(self.settings.model("vlm"), feature_cache=self.scratch / "encodings")
        if taught:
            recipe = Recipe(steps=self.protocol.steps, batch=4, learning_rate=1e-3, seed=seed)
            deque(Tuning(vlm, recipe).run(pair_lessons(taught, self.schema, paired)), 0)
        return np.array(predicted_conditions(vlm, test, self.schema, paired))

    @cached_property
    def _tokens(self) -> dict[Path, Floats]:
        paths = sorted({path for pair in self.pairs for path in (pair.image, pair.reference)})
        embedder = load_embedder(self.settings.model("embedder"))
        return {path: embedder.regions([read_image(path)])[0] for path in track(paths, "Embedding")}

    @cached_property
    def _texts(self) -> Floats:
        noun = in_words(self.pairs[0].category)
        phrases = [f"a photo of a {noun}: {condition.statement}." for condition in self.conditions.values()]
        return load_embedder(self.settings.model("embedder")).phrases(phrases)
