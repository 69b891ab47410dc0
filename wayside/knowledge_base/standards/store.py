"""The shipped clauses and an authority's own, searched by meaning."""

import hashlib
import re
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from wayside.core.arrays import Floats
from wayside.core.files import replacing
from wayside.knowledge_base.standards.documents import SUFFIXES, Clause, read_clauses
from wayside.models.text_encoder import load_text_encoder

FOLDER = "standards"
LEAST_SIMILARITY = 0.35
PREFERENCE = 0.15  # in cosine similarity: for an authority's own standard, and again for the keyword


def add_standard(document: Path, kb: Path) -> list[Clause]:
    """Copies a Markdown or PDF document into the knowledge base, in place of any of that name."""
    clauses = read_clauses(document)
    with replacing(kb / FOLDER / document.name) as draft:
        shutil.copyfile(document, draft)
    return clauses


class Standards:
    """Nothing is read, and no model loaded, until it is needed."""

    def __init__(self, kb: Path | None, text_embedder: str) -> None:
        self._kb, self._text_embedder = kb, text_embedder

    @cached_property
    def clauses(self) -> list[Clause]:
        shipped = [each for path in _documents(Path(__file__).parent) for each in read_clauses(path, shipped=True)]
        own = [each for path in _documents(self._kb / FOLDER) for each in read_clauses(path)] if self._kb else []
        return shipped + own

    def search(self, query: str, count: int = 3, mentioning: Sequence[str] = (), keyword: str = "") -> list[Clause]:
        """The clauses nearest in meaning, best first.

        With `mentioning`, only those that use one of these words. Those that hold `keyword` are preferred, since an
        embedding tells one subject from another better than one defect from another.
        """
        similarity = self._vectors @ load_text_encoder(self._text_embedder).encode([query])[0]
        preference = PREFERENCE * np.array(
            [(not each.shipped) + (keyword in each.text.lower()) for each in self.clauses]
        )
        near = (row for row in np.argsort(-similarity - preference) if similarity[row] >= LEAST_SIMILARITY)
        words = re.compile(rf"\b({'|'.join(map(re.escape, mentioning))})(e?s)?\b", re.IGNORECASE)
        return [self.clauses[row] for row in near if words.search(_passage(self.clauses[row]))][:count]

    @cached_property
    def _vectors(self) -> Floats:
        passages = [_passage(clause) for clause in self.clauses]
        if self._kb is None or all(clause.shipped for clause in self.clauses):
            return load_text_encoder(self._text_embedder).encode(passages)
        digest = hashlib.sha256("\n".join([self._text_embedder, *passages]).encode()).hexdigest()[:16]
        cache = self._kb / "cache" / f"standards-{digest}.npy"
        if not cache.exists():
            with replacing(cache) as draft:
                np.save(draft, load_text_encoder(self._text_embedder).encode(passages))
        return np.load(cache)


def _documents(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES)


def _passage(clause: Clause) -> str:
    """In people's documents, the headings often name the subject and the text does not."""
    return clause.text if clause.shipped else f"{clause.citation}. {clause.text}"
