"""Images and phrases in one space (SigLIP 2 by default), through sentence-transformers."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from PIL import Image

from wayside.core.arrays import Floats, Pixels
from wayside.models.runtime import device, loading, precision


class Embedder:
    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def _model(self) -> Any:
        with loading(self.name):
            from sentence_transformers import SentenceTransformer

            return SentenceTransformer(self.name, device=str(device()), model_kwargs={"dtype": precision()})

    def images(self, images: Sequence[Pixels]) -> Floats:
        """Unit vectors (n, d), float32."""
        return self._encode([Image.fromarray(image) for image in images])

    def phrases(self, phrases: Sequence[str]) -> Floats:
        """Unit vectors (n, d), float32."""
        # SigLIP was trained on lower-case text padded to 64 tokens, and reads its last token.
        padded = {"text": {"padding": "max_length", "max_length": 64, "truncation": True}}
        return self._encode([phrase.lower() for phrase in phrases], processing_kwargs=padded)

    def _encode(self, items: Sequence[object], **options: object) -> Floats:
        vectors = np.asarray(self._model.encode(items, batch_size=16, show_progress_bar=False, **options), np.float32)
        return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@cache
def load_embedder(name: str) -> Embedder:
    return Embedder(name)
