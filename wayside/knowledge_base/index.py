"""The exemplars' vectors in Chroma, and their parts in files. All of it can be made again from their images."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from wayside.core.arrays import Floats, Ints, Pixels
from wayside.core.errors import WaysideError
from wayside.core.files import replacing
from wayside.knowledge_base.teaching import locked

ROWS_A_CALL = 5000  # Chroma refuses much more

Row = tuple[Floats, Floats, Floats]  # one image's features


@dataclass(frozen=True)
class Features:
    """What the embedder sees in some images, a row for each."""

    embeddings: Floats  # unit vectors
    textures: Floats
    parts: Floats

    @classmethod
    def of(cls, images: Sequence[Pixels], embedder_name: str) -> Self:
        from wayside.models.embedder import load_embedder

        return cls(*load_embedder(embedder_name).images_in_detail(images))

    @classmethod
    def stack(cls, rows: Sequence[Row]) -> Self:
        return cls(*map(np.stack, zip(*rows, strict=True))) if rows else cls(*np.empty((3, 0, 0)))

    def rows(self) -> list[Row]:
        return list(zip(self.embeddings, self.textures, self.parts, strict=True))

    def __getitem__(self, rows: Ints | list[int] | slice) -> Self:
        return type(self)(self.embeddings[rows], self.textures[rows], self.parts[rows])


class Index:
    """Each call opens Chroma under the knowledge base's lock and closes it, so it sees what other processes wrote."""

    def __init__(self, kb: Path, embedder_name: str) -> None:
        self._kb = kb
        self._suffix = hashlib.sha256(embedder_name.encode()).hexdigest()[:16]

    def get(self, ids: Sequence[str]) -> dict[str, Row]:
        """The features of each id that has them all."""
        with self._collections() as collections:
            embeddings, textures = (_vectors(collection, ids) for collection in collections)
            return {
                name: (embeddings[name], textures[name], np.load(path))
                for name in embeddings.keys() & textures.keys()
                if (path := self._parts_path(name)).exists()
            }

    def put(self, ids: Sequence[str], features: Features) -> None:
        with self._collections() as (embeddings, textures):
            embeddings.upsert(ids=list(ids), embeddings=features.embeddings)
            textures.upsert(ids=list(ids), embeddings=features.textures)
            for name, parts in zip(ids, features.parts, strict=True):
                with replacing(self._parts_path(name)) as draft:
                    np.save(draft, parts)

    def remove(self, ids: Sequence[str]) -> None:
        with self._collections() as collections:
            for collection in collections:
                for start in range(0, len(ids), ROWS_A_CALL):
                    collection.delete(ids=list(ids[start : start + ROWS_A_CALL]))
            for name in ids:
                self._parts_path(name).unlink(missing_ok=True)

    def _parts_path(self, name: str) -> Path:
        return self._kb / "index" / f"parts-{self._suffix}" / f"{name}.npy"

    @contextmanager
    def _collections(self) -> Iterator[list[Any]]:
        import chromadb

        folder = self._kb / "index"
        quiet = chromadb.Settings(anonymized_telemetry=False)
        try:
            with locked(self._kb), chromadb.PersistentClient(folder, quiet) as client:
                yield [
                    client.get_or_create_collection(f"{kind}-{self._suffix}", embedding_function=None)
                    for kind in ("embeddings", "textures")
                ]
        except chromadb.errors.ChromaError as error:
            raise WaysideError(
                f"{folder}: the index cannot be used ({error}). Delete that folder, and it will be made again."
            ) from error


def _vectors(collection: Any, ids: Sequence[str]) -> dict[str, Floats]:
    found: dict[str, Floats] = {}
    for start in range(0, len(ids), ROWS_A_CALL):
        rows = collection.get(ids=list(ids[start : start + ROWS_A_CALL]), include=["embeddings"])
        found.update(zip(rows["ids"], np.asarray(rows["embeddings"], np.float32), strict=True))
    return found
