"""Choosing the VLM back end that the settings ask for."""

import hashlib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from wayside.core.errors import WaysideError
from wayside.core.settings import Settings
from wayside.models.vlm import Vlm

if TYPE_CHECKING:
    from wayside.models.vlm_local import LocalVlm


@cache
def load_vlm(settings: Settings) -> Vlm:
    """A server is greeted at once; local weights load when they are first needed."""
    if settings.vlm_url:
        from wayside.models.vlm_server import ServedVlm

        return ServedVlm(settings.vlm_url, settings.vlm_model, settings.adapter)
    from wayside.models.vlm_local import LocalVlm

    return LocalVlm(settings.model("vlm"), adapter_folder(settings))


def caching_vlm(settings: Settings) -> "LocalVlm":
    """A new in-process VLM that keeps its image encodings in the knowledge base, for jobs that see an image again."""
    from wayside.models.vlm_local import LocalVlm

    name = settings.model("vlm")
    folder = settings.kb and settings.kb / "cache" / f"vlm-{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return LocalVlm(name, adapter_folder(settings), folder)


def adapter_places(settings: Settings) -> list[Path]:
    """`--adapter` is a folder, or the name of one that `wayside train lora` left in the knowledge base."""
    if not settings.adapter:
        return []
    return [Path(settings.adapter), *([settings.kb / "adapters" / settings.adapter] if settings.kb else [])]


def adapter_folder(settings: Settings) -> str | None:
    if not settings.adapter:
        return None
    for place in adapter_places(settings):
        if (place / "adapter_config.json").is_file() and (place / "adapter_model.safetensors").is_file():
            return str(place)
    raise WaysideError(
        f"{settings.adapter}: no adapter there (adapter_config.json and adapter_model.safetensors). "
        "Give the folder that `wayside train lora` wrote."
    )
