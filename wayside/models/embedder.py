"""Images and phrases in one space (SigLIP 2 by default), through sentence-transformers."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
from platformdirs import user_cache_path

from wayside.core.arrays import Floats, Pixels
from wayside.core.files import replacing
from wayside.core.vectors import unit
from wayside.models.runtime import device, loading, precision

BATCH = 16
PARTS_A_SIDE = 7


class Embedder:
    """Every method returns unit vectors (n, d) in float32."""

    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def _model(self) -> Any:
        with loading(self.name):
            from sentence_transformers import SentenceTransformer

            from wayside.models.kernels import quicken

            model = SentenceTransformer(self.name, device=str(device()), model_kwargs={"dtype": precision()})
        quicken(model[0].model)
        return model.eval()

    def images(self, images: Sequence[Pixels]) -> Floats:
        return self._encode([Image.fromarray(image) for image in images])

    def glimpses(self, images: Sequence[Pixels], side_px: int) -> Floats:
        """Like `images`, but resized to `side_px`. The cost falls with the area, and small crops lose little."""
        return unit(np.concatenate([_array(output.pooler_output) for output in self._see(images, side_px)]))

    def regions(self, images: Sequence[Pixels]) -> Floats:
        """(n, 17, d): each image's embedding, then the mean patch of each cell of a 4 x 4 grid."""
        batches = []
        for output in self._see(images):
            cells = _cells(_grid(output.last_hidden_state), 4)
            batches.append(_array(torch.cat([output.pooler_output[:, None], cells], dim=1)))
        return unit(np.concatenate(batches))

    def images_in_detail(self, images: Sequence[Pixels]) -> tuple[Floats, Floats, Floats]:
        """What `images` gives, and from a middle layer of the same pass a texture and parts, neither of unit length.

        The embedding says what a thing is. The texture, the mean and spread of the central patches, keeps what state
        it is in. The parts (n, 49, d), in float16, keep what is small and where.
        """
        embeddings, textures, parts = [], [], []
        for output in self._see(images, output_hidden_states=True):
            patches = _grid(output.hidden_states[len(output.hidden_states) * 3 // 4])
            side = patches.shape[1]
            inside = slice(round(side / 5), side - round(side / 5))  # a crop's margin is context
            centre = patches[:, inside, inside].flatten(1, 2)
            embeddings.append(_array(output.pooler_output))
            textures.append(_array(torch.cat([centre.mean(1), centre.std(1)], dim=1)))
            parts.append(_array(_cells(patches, PARTS_A_SIDE)).astype(np.float16))
        return unit(np.concatenate(embeddings)), np.concatenate(textures), np.concatenate(parts)

    def _see(self, images: Sequence[Pixels], side_px: int | None = None, **options: bool) -> Iterator[Any]:
        tower = self._model[0]
        resizing = {"size": {"height": side_px, "width": side_px}} if side_px else {}
        for start in range(0, len(images), BATCH):
            pictures = [Image.fromarray(image) for image in images[start : start + BATCH]]
            pixels = tower.processor.image_processor(pictures, return_tensors="pt", **resizing).pixel_values
            with torch.inference_mode():
                output = tower.model.get_image_features(
                    pixels.to(device(), precision()), interpolate_pos_encoding=bool(side_px), **options
                )
            yield output

    def phrases(self, phrases: Sequence[str]) -> Floats:
        """Kept in the user's cache folder, since every command asks for the same few hundred."""
        path = (
            user_cache_path("wayside") / f"{hashlib.sha256(self._probe + json.dumps(phrases).encode()).hexdigest()}.npy"
        )
        if not path.exists():
            with replacing(path) as draft:
                np.save(draft, self._encode_text(phrases))
        return np.load(path)

    @cached_property
    def _probe(self) -> bytes:
        """Tells sets of weights apart, even under one name."""
        return self._encode_text(["a road"]).tobytes()

    def _encode_text(self, phrases: Sequence[str]) -> Floats:
        # SigLIP was trained on lower-case text padded to 64 tokens, and reads its last token.
        padded = {"text": {"padding": "max_length", "max_length": 64, "truncation": True}}
        return self._encode([phrase.lower() for phrase in phrases], processing_kwargs=padded)

    def _encode(self, items: Sequence[object], **options: object) -> Floats:
        return unit(np.asarray(self._model.encode(items, batch_size=BATCH, show_progress_bar=False, **options), "f4"))


def _grid(tokens: torch.Tensor) -> torch.Tensor:
    side = int(tokens.shape[1] ** 0.5)
    return tokens[:, -side * side :].float().unflatten(1, (side, side))


def _array(tensor: torch.Tensor) -> Floats:
    return tensor.float().cpu().numpy()


def _cells(grid: torch.Tensor, side: int) -> torch.Tensor:
    """(n, side * side, d): the mean patch of each cell."""
    return torch.nn.functional.adaptive_avg_pool2d(grid.movedim(3, 1), side).flatten(2).mT


@cache
def load_embedder(name: str) -> Embedder:
    return Embedder(name)
