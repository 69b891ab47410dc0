"""Labelled crops. The originals are kept as images beside a JSON list, and their embeddings in an index."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, ValidationError

from wayside.core.arrays import Floats, Pixels
from wayside.core.errors import WaysideError
from wayside.core.files import replacing
from wayside.core.images import crop, read_image
from wayside.core.progress import track
from wayside.core.records import Box
from wayside.core.settings import Settings
from wayside.knowledge_base.index import Features, Index
from wayside.knowledge_base.schema import load_schema
from wayside.knowledge_base.teaching import DefectMap, extend_schema, locked, spelled
from wayside.knowledge_base.wear import copies_of, painted, to_paint

LONGEST_SIDE_PX = 1024  # no model here sees more
EMBEDDING_BATCH = 128  # what an interruption can lose


@dataclass(frozen=True)
class Labelled:
    """A picture with its labels, as a reader or a correction offers it."""

    image: Path | Pixels
    category: str
    labels: dict[str, str]
    group: str = ""  # shared by pictures of one asset or site
    source: str = ""
    xyxy: Box | None = None  # the object's box, where the image is a whole frame
    synthetic: bool = False

    @property
    def title(self) -> str:
        return str(self.image) if isinstance(self.image, Path) else self.source


class Exemplar(BaseModel):
    id: str = Field(pattern=r"^[0-9a-f]{16}$")  # a digest of the category and the pixels; it names the image file
    category: str
    labels: dict[str, str]
    group: str
    source: str = ""
    synthetic: bool = False


class _Listing(BaseModel):
    version: Literal[1] = 1
    exemplars: list[Exemplar] = []


@dataclass
class Added:
    exemplars: list[Exemplar] = field(default_factory=list)  # all that were offered, as now stored
    new: int = 0
    relabelled: int = 0
    schema_changes: list[str] = field(default_factory=list)


def read_crops(items: Iterable[Labelled]) -> Iterable[Pixels]:
    """Each item's picture. A frame is decoded once for a run of its boxes."""
    path, frame = None, np.empty((0, 0, 3), np.uint8)
    for item in items:
        if not isinstance(item.image, Path):
            path, frame = None, item.image
        elif item.image != path:
            path, frame = item.image, read_image(item.image)
        picture = Image.fromarray(crop(frame, item.xyxy, wraps=True) if item.xyxy else frame)
        picture.thumbnail((LONGEST_SIDE_PX, LONGEST_SIDE_PX))
        yield np.asarray(picture)


def exemplar_id(category: str, image: Pixels) -> str:
    return hashlib.sha256(f"{category}{image.shape}".encode() + image.tobytes()).hexdigest()[:16]


class ExemplarStore:
    def __init__(self, settings: Settings) -> None:
        if settings.kb is None:
            raise WaysideError("No knowledge base is named. Give its folder with --kb.")
        self.kb = settings.kb
        self._embedder_name = settings.model("embedder")
        self._listing = self.kb / "exemplars.json"
        self._index = Index(self.kb, self._embedder_name)

    def read(self) -> list[Exemplar]:
        if not self.kb.is_dir():
            raise WaysideError(f"{self.kb}: no such knowledge base. Correct the path, or make it with `wayside learn`.")
        try:
            return _Listing.model_validate_json(self._listing.read_bytes()).exemplars if self._listing.exists() else []
        except ValidationError as error:
            fault = error.errors()[0]
            raise WaysideError(
                f"{self._listing}: damaged, or from a newer Wayside ({fault['msg']}). Restore it or upgrade Wayside."
            ) from error

    def image_path(self, exemplar: Exemplar) -> Path:
        return self.kb / "images" / f"{exemplar.id}.png"

    def add(self, items: Sequence[Labelled], defects: DefectMap | None = None) -> Added:
        """The same pixels are one exemplar, whose labels the newest offer updates."""
        offered = []
        for item, image in zip(items, track(read_crops(items), "Reading", len(items)), strict=True):
            name = exemplar_id(item.category, image)
            described = {"category": item.category, "labels": item.labels, "source": item.source}
            offered.append(Exemplar(id=name, group=item.group, synthetic=item.synthetic, **described))
            if not (path := self.image_path(offered[-1])).exists():
                with replacing(path) as draft:
                    Image.fromarray(image).save(draft, compress_level=1)
        added = Added(schema_changes=extend_schema(self.kb, vocabulary_of(items), defects))
        with locked(self.kb):
            categories = load_schema(self.kb).categories
            before = {exemplar.id: exemplar for exemplar in self.read()}
            after = dict(before)
            for exemplar in offered:
                if exemplar.synthetic and not after.get(exemplar.id, exemplar).synthetic:
                    continue  # an effect that changed no pixel must not relabel its source
                earlier = after.get(exemplar.id, exemplar.model_copy(update={"labels": {}, "group": exemplar.id}))
                exemplar.labels = earlier.labels | spelled(categories[exemplar.category], exemplar.labels)
                exemplar.group = exemplar.group or earlier.group
                after[exemplar.id] = exemplar
            if after != before:
                self._write(after.values())
        added.exemplars = [after[exemplar.id] for exemplar in offered]
        added.new = len(after) - len(before)
        added.relabelled = sum(exemplar.labels != after[name].labels for name, exemplar in before.items())
        self.features([exemplar for exemplar in added.exemplars if not exemplar.synthetic])
        # Painting takes seconds, which the next question should not have to wait for.
        for category in {exemplar.category for exemplar in offered}:
            real = [exemplar for exemplar in after.values() if exemplar.category == category and not exemplar.synthetic]
            for name in categories[category].attributes:
                rows = to_paint(
                    [exemplar.id for exemplar in real], [exemplar.labels.get(name, "") for exemplar in real]
                )
                self.worn_features([real[row] for row in rows])
        return added

    def remove(self, ids: Sequence[str]) -> None:
        self.read()
        with locked(self.kb):
            stored = {exemplar.id: exemplar for exemplar in self.read()}
            if absent := [name for name in ids if name not in stored]:
                raise WaysideError(f"{self.kb}: has no exemplar {absent[0]!r}. `wayside exemplars list` shows the ids.")
            removed = [stored.pop(name) for name in set(ids)]
            self._write(stored.values())
        self._index.remove([name for exemplar in removed for name in (exemplar.id, *copies_of(exemplar.id))])
        for exemplar in removed:
            self.image_path(exemplar).unlink(missing_ok=True)

    def features(self, exemplars: Sequence[Exemplar]) -> Features:
        return self._indexed([(exemplar.id, partial(read_image, self.image_path(exemplar))) for exemplar in exemplars])

    def worn_features(self, exemplars: Sequence[Exemplar]) -> Features:
        """A row for each kind of wear painted on each exemplar. The pictures themselves are not kept."""
        return self._indexed(
            [
                (name, partial(painted, self.image_path(exemplar), effect, int(exemplar.id, 16)))
                for exemplar in exemplars
                for name, effect in copies_of(exemplar.id).items()
            ]
        )

    def _indexed(self, pictures: Sequence[tuple[str, Callable[[], Pixels]]]) -> Features:
        """The features of named pictures. Those that the index lacks are made and stored."""
        makers = dict(pictures)
        found = self._index.get(list(makers)) if makers else {}
        if absent := [name for name in makers if name not in found]:
            for start in track(range(0, len(absent), EMBEDDING_BATCH), "Embedding"):
                batch = absent[start : start + EMBEDDING_BATCH]
                made = Features.of([makers[name]() for name in batch], self._embedder_name)
                self._index.put(batch, made)
                found.update(zip(batch, made.rows(), strict=True))
        return Features.stack([found[name] for name, _ in pictures])

    def _write(self, exemplars: Iterable[Exemplar]) -> None:
        with replacing(self._listing) as draft:
            draft.write_text(_Listing(exemplars=list(exemplars)).model_dump_json(indent=1), encoding="utf-8")


def vocabulary_of(items: Iterable[Labelled]) -> dict[str, dict[str, set[str]]]:
    vocabulary: dict[str, dict[str, set[str]]] = {}
    for item in items:
        attributes = vocabulary.setdefault(item.category, defaultdict(set))
        for name, value in item.labels.items():
            attributes[name].add(value)
    return vocabulary


def add_exemplar(
    settings: Settings, image: Pixels, category: str, labels: dict[str, str], group: str = "", source: str = ""
) -> Exemplar:
    """Teaches one crop, as from a person's correction."""
    return ExemplarStore(settings).add([Labelled(image, category, labels, group, source)]).exemplars[0]


def real_exemplars(settings: Settings) -> list[Exemplar]:
    return [exemplar for exemplar in ExemplarStore(settings).read() if not exemplar.synthetic] if settings.kb else []


def category_embeddings(settings: Settings) -> tuple[list[str], Floats]:
    """The category and the unit embedding of every real exemplar."""
    exemplars = real_exemplars(settings)
    features = ExemplarStore(settings).features(exemplars) if exemplars else Features.stack([])
    return [exemplar.category for exemplar in exemplars], features.embeddings
