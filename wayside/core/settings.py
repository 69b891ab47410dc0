"""What a user chooses for a job. Light enough to import for `--help`."""

from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from pathlib import Path


class Profile(StrEnum):
    LITE = "lite"
    FULL = "full"


class Stage(StrEnum):
    PERCEPTION = "perception"


PROFILE_MODELS = {
    Profile.LITE: {
        "vlm": "HuggingFaceTB/SmolVLM-256M-Instruct",
        "detector": "facebook/detr-resnet-50",
        "embedder": "google/siglip2-base-patch16-224",
        "text_embedder": "sentence-transformers/all-MiniLM-L6-v2",
        "segmenter": "facebook/sam2.1-hiera-tiny",
    },
    Profile.FULL: {
        "vlm": "Qwen/Qwen3-VL-8B-Instruct",
        "detector": "iSEE-Laboratory/llmdet_base",
        "embedder": "google/siglip2-base-patch16-224",
        "text_embedder": "sentence-transformers/all-MiniLM-L6-v2",
        "segmenter": "facebook/sam2.1-hiera-tiny",
    },
}


@dataclass(frozen=True)
class Settings:
    """A model left as None is the profile's own; with `vlm_url`, `vlm_model` is by default the server's."""

    profile: Profile = Profile.LITE
    kb: Path | None = None
    vlm_url: str | None = None
    vlm_model: str | None = None
    adapter: str | None = None
    _: KW_ONLY  # those above are the options of every command that uses models
    trusts_references: bool = False  # even if the VLM was not tuned on pairs
    matcher: str = "rays"
    detector_model: str | None = None
    embedder_model: str | None = None
    text_embedder_model: str | None = None
    segmenter_model: str | None = None

    def model(self, role: str) -> str:
        """The name or folder of the model that fills `role`."""
        return getattr(self, f"{role}_model") or PROFILE_MODELS[self.profile][role]
