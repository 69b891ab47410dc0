"""The optimisation of a LoRA adapter, with checkpoints. It knows enquiries and their answers, and nothing of assets."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from peft.helpers import disable_input_dtype_casting
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from wayside.core.files import replacing
from wayside.models.runtime import device, precision
from wayside.models.vlm import Enquiry
from wayside.models.vlm_local import LocalVlm

# Only the language layers: vLLM serves those, and the frozen vision tower's work can then be cached.
TUNED_LAYERS = r".*(text_model|language_model)\..*\.(q|k|v|o|gate|up|down)_proj"
LABEL_SMOOTHING = 0.04
WARM_UP_SHARE = 0.08
STEPS_A_CHECKPOINT = 10
VALIDATIONS = 5
CHECKPOINT = "checkpoint/state.safetensors"


@dataclass(frozen=True)
class Recipe:
    steps: int = 200
    batch: int = 8
    rank: int = 16  # vLLM's default limit
    learning_rate: float = 3e-4
    seed: int = 0


@dataclass(frozen=True)
class Lesson:
    enquiry: Callable[[], Enquiry]  # made when needed, so that the pictures are never all in memory
    answers: list[int]  # the right option of each question
    weight: float = 1.0
    balanced: bool = False  # the questions that share an answer count together as one

    @property
    def shares(self) -> list[float]:
        """Of its loss, for each question."""
        counts = Counter(self.answers)
        return [1 / (counts[one] * len(counts) if self.balanced else len(self.answers)) for one in self.answers]


@dataclass
class History:
    losses: list[float] = field(default_factory=list)  # one for each step taken
    validations: list[tuple[int, float, float]] = field(default_factory=list)  # step, loss and weighted accuracy
    saved_step: int = 0


class Tuning:
    """Continues from the checkpoint in `out`, if that was made under the same `fingerprint`.

    Without `out`, only `vlm` is changed.
    """

    def __init__(self, vlm: LocalVlm, recipe: Recipe, out: Path | None = None, fingerprint: str = "") -> None:
        self._vlm, self._recipe, self._out, self._fingerprint = vlm, recipe, out, fingerprint
        torch.manual_seed(recipe.seed)
        config = LoraConfig(r=recipe.rank, lora_alpha=2 * recipe.rank, target_modules=TUNED_LAYERS)
        self._peft = get_peft_model(vlm.model, config)
        self._weights = {name: weights for name, weights in vlm.model.named_parameters() if weights.requires_grad}
        self._optimiser = torch.optim.AdamW(self._weights.values(), recipe.learning_rate, fused=True)
        self.history = History()
        if out:
            self._resume(out / CHECKPOINT)

    def run(self, lessons: Sequence[Lesson], validation: Sequence[Lesson] = ()) -> Iterator[int]:
        """Yields each step as it is finished. The adapter in `out` is the best so far on the validation lessons."""
        steps = self._recipe.steps
        chances = np.array([lesson.weight for lesson in lessons])
        for step in range(len(self.history.losses) + 1, steps + 1):
            # Seeded by the step, so that a resumed run draws what an unbroken one would.
            draw = np.random.default_rng([self._recipe.seed, step])
            self._step(
                step, [lessons[row] for row in draw.choice(len(lessons), self._recipe.batch, p=chances / chances.sum())]
            )
            if self._out and (step == steps or step % max(steps // VALIDATIONS, 1) == 0):
                self._validate(step, validation, self._out)
            if self._out and (step == steps or step % STEPS_A_CHECKPOINT == 0):
                self._save_checkpoint(self._out / CHECKPOINT)
            yield step

    def _step(self, step: int, batch: Sequence[Lesson]) -> None:
        steps = self._recipe.steps
        ramp = min(step / max(WARM_UP_SHARE * steps, 1), (steps + 1 - step) / steps)
        self._optimiser.param_groups[0]["lr"] = self._recipe.learning_rate * ramp
        loss = self._judge(batch)[0].mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._weights.values(), 1.0)
        self._optimiser.step()
        self._optimiser.zero_grad()
        self.history.losses.append(loss.item())

    def _judge(self, lessons: Sequence[Lesson]) -> tuple[torch.Tensor, list[float]]:
        """Each lesson's loss, and the share of its questions answered rightly."""
        enquiries = [lesson.enquiry() for lesson in lessons]
        # The adapter's weights stay in float32 for the optimiser; the products need not.
        halved = precision() == torch.bfloat16
        with torch.autocast(device().type, torch.bfloat16, enabled=halved), disable_input_dtype_casting(self._peft):
            replies = self._vlm.log_probabilities(enquiries)
        losses, right = [], []
        for lesson, reply in zip(lessons, replies, strict=True):
            pairs = list(zip(reply, lesson.answers, strict=True))
            each = [-(1 - LABEL_SMOOTHING) * logs[answer] - LABEL_SMOOTHING * logs.mean() for logs, answer in pairs]
            losses.append(torch.stack(each) @ torch.tensor(lesson.shares, device=device()))
            right.append(float(np.dot([int(logs.argmax()) == answer for logs, answer in pairs], lesson.shares)))
        return torch.stack(losses), right

    @torch.no_grad()
    def _validate(self, step: int, lessons: Sequence[Lesson], out: Path) -> None:
        size = self._recipe.batch
        parts = [self._judge(lessons[start : start + size]) for start in range(0, len(lessons), size)]
        weights = [lesson.weight for lesson in lessons]
        loss = np.average(torch.cat([losses for losses, _ in parts]).tolist(), weights=weights)
        accuracy = np.average([share for _, right in parts for share in right], weights=weights)
        self.history.validations.append((step, float(loss), float(accuracy)))
        if accuracy >= max(earlier for _, _, earlier in self.history.validations):
            self.history.saved_step = step
            draft = out / "checkpoint" / "adapter"
            self._peft.save_pretrained(draft, save_embedding_layers=False)
            for name in ("adapter_model.safetensors", "adapter_config.json"):
                (draft / name).replace(out / name)

    def _save_checkpoint(self, path: Path) -> None:
        tensors = {f"weights/{name}": weights.detach() for name, weights in self._weights.items()}
        for name, weights in self._weights.items():
            tensors |= {f"{kind}/{name}": value for kind, value in self._optimiser.state[weights].items()}
        notes = {"fingerprint": self._fingerprint, "history": json.dumps(asdict(self.history))}
        with replacing(path) as draft:
            save_file(tensors, draft, notes)

    def _resume(self, path: Path) -> None:
        if not path.exists():
            return
        with safe_open(path, "pt") as checkpoint:
            notes = checkpoint.metadata()
        if notes["fingerprint"] != self._fingerprint:
            return
        self.history = History(**json.loads(notes["history"]))
        for key, tensor in load_file(path, device=str(device())).items():
            kind, _, name = key.partition("/")
            if kind == "weights":
                self._weights[name].data.copy_(tensor)
            else:
                self._optimiser.state[self._weights[name]][kind] = tensor.clone()
