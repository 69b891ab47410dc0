"""Sentence embeddings from a BERT model such as MiniLM, in numpy.

Importing torch and sentence-transformers takes longer than a whole question may, and a few short phrases need neither.
"""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from scipy.special import erf, softmax
from tokenizers import Tokenizer

from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError
from wayside.core.vectors import unit

FILES = ["config.json", "tokenizer.json", "model.safetensors"]
MOST_TOKENS = 256
BATCH = 64


class TextEncoder:
    def __init__(self, folder: Path) -> None:
        self._config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        if (self._config.get("model_type"), self._config.get("hidden_act")) != ("bert", "gelu"):
            raise ValueError("it is not a BERT model")
        self._weights = load_file(folder / "model.safetensors")
        self._tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text(encoding="utf-8"))
        self._tokenizer.enable_padding()
        self._tokenizer.enable_truncation(MOST_TOKENS)

    def encode(self, texts: Sequence[str]) -> Floats:
        """Unit vectors (n, d): the mean over each text's tokens."""
        vectors = np.empty((len(texts), self._config["hidden_size"]), np.float32)
        by_length = np.argsort([len(text) for text in texts])
        for start in range(0, len(texts), BATCH):
            rows = by_length[start : start + BATCH]
            vectors[rows] = self._sum_of_tokens([texts[row] for row in rows])
        return unit(vectors)

    def _sum_of_tokens(self, texts: list[str]) -> Floats:
        encodings = self._tokenizer.encode_batch(texts)
        tokens = np.array([encoding.ids for encoding in encodings])
        real = np.array([encoding.attention_mask for encoding in encodings], np.float32)
        hidden = self._normalise(
            self._weights["embeddings.word_embeddings.weight"][tokens]
            + self._weights["embeddings.position_embeddings.weight"][: tokens.shape[1]]
            + self._weights["embeddings.token_type_embeddings.weight"][0],
            "embeddings",
        )
        for index in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{index}"
            attended = self._linear(self._attend(hidden, real, layer), f"{layer}.attention.output.dense")
            hidden = self._normalise(hidden + attended, f"{layer}.attention.output")
            wide = self._linear(hidden, f"{layer}.intermediate.dense")
            wide *= (1 + erf(wide * 0.5**0.5)) / 2
            hidden = self._normalise(hidden + self._linear(wide, f"{layer}.output.dense"), f"{layer}.output")
        return (hidden * real[..., None]).sum(axis=1)

    def _attend(self, hidden: Floats, real: Floats, layer: str) -> Floats:
        by_head = (*hidden.shape[:2], self._config["num_attention_heads"], -1)
        query, key, value = (
            self._linear(hidden, f"{layer}.attention.self.{part}").reshape(by_head).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) / query.shape[-1] ** 0.5 - 1e9 * (1 - real[:, None, None])
        return (softmax(scores, axis=-1) @ value).swapaxes(1, 2).reshape(hidden.shape)

    def _linear(self, hidden: Floats, name: str) -> Floats:
        flat = hidden.reshape(-1, hidden.shape[-1]) @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        return flat.reshape(*hidden.shape[:-1], -1)

    def _normalise(self, hidden: Floats, name: str) -> Floats:
        spread = np.sqrt(hidden.var(axis=-1, keepdims=True) + self._config["layer_norm_eps"])
        standard = (hidden - hidden.mean(axis=-1, keepdims=True)) / spread
        return standard * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _folder(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # The hub is asked only for files that are not on disk yet.
    for file in FILES:
        cached = try_to_load_from_cache(name, file)
        path = cached if isinstance(cached, str) else hf_hub_download(name, file)
    return Path(path).parent


@cache
def load_text_encoder(name: str) -> TextEncoder:
    try:
        return TextEncoder(_folder(name))
    except (OSError, ValueError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise WaysideError(
            f"{name}: the text model cannot be loaded ({cause}). Connect to the model hub once, or give its folder."
        ) from error
