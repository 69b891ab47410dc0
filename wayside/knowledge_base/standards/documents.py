"""Cuts a Markdown or PDF document into clauses that can be cited."""

import hashlib
import logging
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from wayside.core.errors import WaysideError

SUFFIXES = (".md", ".markdown", ".txt", ".pdf")
LONGEST_CLAUSE = 900  # characters; the text embedder reads little more
LARGEST_FILE_MB = 200
MOST_PAGES = 3000

_HEADING = re.compile(r"^(#{1,6})[ \t]+(.+)$", re.MULTILINE)
# Such as "4.2 Covers", "Section 2A.19 Maintenance" or "R402.2 Limits", but not a wrapped line that begins "2.5 m".
_NUMBERED = re.compile(r"^[ \t]*(?:Section\s)?([A-Z]?\d+[A-Z]?(?:\.\d+)+)\.?[^\S\n]+(?=[A-Z])", re.MULTILINE)


@dataclass(frozen=True)
class Clause:
    citation: str
    text: str
    shipped: bool = False

    @property
    def id(self) -> str:
        return hashlib.sha256(f"{self.citation}\n{self.text}".encode()).hexdigest()[:12]


def read_clauses(path: Path, *, shipped: bool = False) -> list[Clause]:
    if path.suffix.lower() not in SUFFIXES:
        raise WaysideError(f"{path}: standards are read from Markdown or PDF. Save it as one of those.")
    if path.stat().st_size > LARGEST_FILE_MB * 1e6:
        raise WaysideError(f"{path}: is larger than {LARGEST_FILE_MB} MB. Keep only the chapters that apply.")
    sections = _pdf_sections(path) if path.suffix.lower() == ".pdf" else _markdown_sections(path, shipped)
    clauses = [
        Clause(f"{citation}, {number}" if number else citation, piece, shipped)
        for citation, section in sections
        for number, text in _split(_NUMBERED, section)
        for piece in textwrap.wrap(" ".join(text.split()), LONGEST_CLAUSE)
    ]
    if not clauses:
        raise WaysideError(f"{path}: holds no text. If it is a scan, run text recognition on it first.")
    return clauses


def _split(pattern: re.Pattern[str], text: str) -> Iterator[tuple[str, str]]:
    """Each label that `pattern` finds, with the text up to the next; what comes first has an empty label."""
    parts = ["", *pattern.split(text)]
    return zip(parts[::2], parts[1::2], strict=True)


def _markdown_sections(path: Path, shipped: bool) -> Iterator[tuple[str, str]]:
    text = re.sub(r"<!--.*?(-->|\Z)", "", path.read_text(encoding="utf-8-sig", errors="replace"), flags=re.DOTALL)
    before, *parts = _HEADING.split(text)
    yield path.stem, before
    levels = parts[::3]
    titled = levels[:1] == ["#"] and levels.count("#") == 1
    trail = {0: "" if titled else path.stem}
    for marks, heading, body in zip(levels, parts[1::3], parts[2::3], strict=True):
        trail = {level: name for level, name in trail.items() if level < len(marks)} | {len(marks): heading.strip()}
        yield heading if shipped else ", ".join(filter(None, trail.values())), body


def _pdf_sections(path: Path) -> list[tuple[str, str]]:
    from pypdf import PdfReader
    from pypdf.errors import DependencyError, PyPdfError

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    try:
        pages = PdfReader(path).pages
        if len(pages) > MOST_PAGES:
            raise WaysideError(f"{path}: has more than {MOST_PAGES} pages. Keep only the chapters that apply.")
        return [(f"{path.stem}, page {number}", page.extract_text()) for number, page in enumerate(pages, 1)]
    except (PyPdfError, DependencyError, ValueError, KeyError) as error:
        raise WaysideError(f"{path}: cannot be read as a PDF ({error}). Save it again, with no password.") from error
