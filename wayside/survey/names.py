"""Finds a survey's images, and the one that a table means by a name."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path, PureWindowsPath

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp")
_NOT_INPUT = {"truth", "evidence", "__MACOSX"}


def list_files(folder: Path, suffixes: Sequence[str]) -> list[str]:
    """The files at any depth with one of the suffixes, as sorted paths under the folder."""
    names: list[str] = []
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        here = Path(parent)
        if here.resolve() in visited or (here != folder and "inventory.db" in files):
            folders.clear()
            continue
        visited.add(here.resolve())
        folders[:] = sorted(name for name in folders if name not in _NOT_INPUT and not name.startswith("."))
        prefix = "" if here == folder else f"{here.relative_to(folder).as_posix()}/"
        names += (prefix + name for name in files if name.lower().endswith(tuple(suffixes)) and name[0] != ".")
    return sorted(names)


def leaves_folder(name: str) -> bool:
    return name.startswith("/") or name[1:2] == ":" or (".." in name and ".." in name.split("/"))


class Names:
    """Tables name an image with backslashes, in other letter case, without its suffix or with folders before it."""

    def __init__(self, known: Iterable[str]) -> None:
        self._places = {name: place for place, name in enumerate(known)}

    def find(self, written: str) -> int:
        """The name's place among the known ones; -1 if it means none of them, or several."""
        if written in self._places:
            return self._places[written]
        parts = _loose(written).split("/")
        for start in range(len(parts)):
            if (tail := "/".join(parts[start:])) in self._by_path:
                return self._by_path[tail]
        # front/7.jpg must never stand for back/7.jpg, so a relative name keeps its folder.
        if len(parts) == 1 or PureWindowsPath(written).root:
            return self._by_stem.get(parts[-1], -1)
        return -1

    @cached_property
    def _by_path(self) -> dict[str, int]:
        return _unique_places(map(_loose, self._places))

    @cached_property
    def _by_stem(self) -> dict[str, int]:
        return _unique_places(_loose(name).rpartition("/")[2] for name in self._places)


def _loose(name: str) -> str:
    name = name.casefold().replace("\\", "/")
    return name.rpartition(".")[0] if name.endswith(IMAGE_SUFFIXES) else name


def _unique_places(keys: Iterable[str]) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, key in enumerate(keys):
        places[key] = -1 if key in places else place
    return places
