"""The frozen vision tower of an in-process VLM: each image is encoded once."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from transformers.modeling_outputs import BaseModelOutputWithPooling

from wayside.core.arrays import Pixels
from wayside.core.files import replacing
from wayside.models.vlm import LONGEST_SIDE_PX, fitted

# `tokens` stand for the image in a prompt and `features` fill them. Qwen3-VL adds its `grid` and `deepstack` features.
Encoding = dict[str, torch.Tensor]


class VisionTower:
    def __init__(self, model: Any, processor: Any, cache_folder: Path | None = None) -> None:
        self._model = model
        self._processor = processor
        self._cache_folder = cache_folder
        # Splitting a crop into tiles costs SmolVLM fourteen times as much and shows it nothing more.
        splits = hasattr(processor.image_processor, "do_image_splitting")
        self.image_options = {"do_image_splitting": False, "size": {"longest_edge": LONGEST_SIDE_PX}} if splits else {}

    def encode(self, images: Sequence[Pixels]) -> list[Encoding]:
        keys = [hashlib.sha256(f"{image.shape}".encode() + image.tobytes()).hexdigest() for image in images]
        known = {key: encoding for key in set(keys) if (encoding := self._cached(key))}
        if new := {key: image for key, image in zip(keys, images, strict=True) if key not in known}:
            for key, encoding in zip(new, self._run(list(new.values())), strict=True):
                known[key] = encoding
                if self._cache_folder:
                    with replacing(self._cache_folder / f"{key}.safetensors") as draft:
                        save_file(encoding, draft)
        return [known[key] for key in keys]

    def _cached(self, key: str) -> Encoding | None:
        path = self._cache_folder and self._cache_folder / f"{key}.safetensors"
        return load_file(path, device=str(self._model.device)) if path and path.exists() else None

    @torch.no_grad()
    def _run(self, images: Sequence[Pixels]) -> list[Encoding]:
        inputs = self._processor(
            images=[[fitted(image)] for image in images],
            text=[self._processor.image_token] * len(images),
            padding=True,
            add_special_tokens=False,
            return_tensors="pt",
            **self.image_options,
        ).to(self._model.device)
        grids = inputs.get("image_grid_thw")
        output = self._model.get_image_features(inputs["pixel_values"], grids)
        encodings = []
        for index, features in enumerate(output.pooler_output):
            tokens = inputs["input_ids"][index][inputs["attention_mask"][index].bool()]
            encoding = {"tokens": tokens, "features": features.contiguous()}
            if grids is not None:
                encoding["grid"] = grids[index]
                encoding["deepstack"] = torch.stack([layer[index] for layer in output.deepstack_features])
            encodings.append(encoding)
        return encodings


def as_encoder_output(encodings: Sequence[Encoding]) -> dict[str, Any]:
    """The form in which a transformers model takes images that are already encoded."""
    if not encodings:
        return {}
    output = BaseModelOutputWithPooling(pooler_output=[encoding["features"] for encoding in encodings])
    if "deepstack" in encodings[0]:
        output["deepstack_features"] = list(zip(*(encoding["deepstack"] for encoding in encodings), strict=True))
    return {"image": output}
