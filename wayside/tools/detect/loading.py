"""Chooses the back end that fits the detector's name."""

from enum import Enum, auto
from pathlib import Path

from wayside.core.errors import WaysideError
from wayside.core.progress import note
from wayside.core.settings import Settings
from wayside.knowledge_base.schema import load_schema
from wayside.tools.detect.detector import Detector

ULTRALYTICS_SUFFIXES = (".pt", ".onnx", ".engine", ".torchscript", "_openvino_model")


class Family(Enum):
    DETR = auto()
    GROUNDING_DINO = auto()
    ULTRALYTICS = auto()


def family_of(name: str) -> Family:
    if Path(name).name.endswith(ULTRALYTICS_SUFFIXES):
        return Family.ULTRALYTICS
    from wayside.models.runtime import loading

    with loading(name):
        from transformers import AutoConfig

        kind = AutoConfig.from_pretrained(name).model_type
    if kind == "detr":
        return Family.DETR
    if kind in ("grounding-dino", "mm-grounding-dino"):
        return Family.GROUNDING_DINO
    raise WaysideError(
        f"{name}: is a {kind} model. Give DETR, a Grounding DINO such as LLMDet, or Ultralytics weights."
    )


def load_detector(settings: Settings) -> Detector:
    from wayside.tools.detect.backends import GroundingDetector, YoloDetector
    from wayside.tools.detect.lite import LiteDetector

    if settings.kb and not settings.kb.is_dir():
        raise WaysideError(f"{settings.kb}: no such knowledge base. Make it with `wayside learn`, or drop --kb.")
    name = settings.model("detector")
    family = family_of(name)
    if family is Family.DETR:
        return LiteDetector(settings, head_files(settings.kb))
    if head_files(settings.kb):
        note(f"What `wayside learn` taught does not apply to {name}. `wayside train detector` fine-tunes it.")
    backend = YoloDetector if family is Family.ULTRALYTICS else GroundingDetector
    return backend(name, load_schema(settings.kb))


def taught_folder(kb: Path) -> Path:
    return kb / "detector"


def head_files(kb: Path | None) -> list[Path]:
    return sorted(taught_folder(kb).glob("[!.]*.safetensors")) if kb else []


def detector_fingerprint(settings: Settings) -> str:
    """Changes when the detector or what it was taught changes."""
    return " ".join([settings.model("detector"), *(path.stem for path in head_files(settings.kb))])
