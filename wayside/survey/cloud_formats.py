"""Streams the points of one PLY, PCD or text file, as arrays by lower-case field name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
import pandas as pd

from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError
from wayside.survey.limits import MAX_UNSTREAMED_POINTS

Fields = dict[str, Floats]

_MAX_HEADER_LINES = 1000
_TEXT_FIELDS = ["x", "y", "z", "intensity", "semantic", "instance"]
_PLY_TYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4", "double": "f8"
}  # fmt: skip


@dataclass(frozen=True)
class _Layout:
    encoding: str  # ascii, binary or binary_compressed
    record: np.dtype
    count: int | None
    separator: str = r"\s+"


def stream_fields(path: Path, chunk_points: int) -> Iterator[Fields]:
    """Raises ValueError, LookupError or TypeError for a damaged file."""
    with path.open("rb") as file:
        layout = {".ply": _ply_layout, ".pcd": _pcd_layout}.get(path.suffix.lower(), _text_layout)(file)
        names = layout.record.names or ()
        if not {"x", "y", "z"} <= set(names):
            raise ValueError("it has no x, y and z")
        if layout.count == 0:
            return
        if layout.encoding == "binary_compressed":
            yield _unpack_pcd(path, layout)
            return
        read = 0
        for chunk in (_text_chunks if layout.encoding == "ascii" else _binary_chunks)(file, layout, chunk_points):
            read += len(chunk)
            yield {name: np.asarray(chunk[name]) for name in names}
        if layout.count is not None and read != layout.count:
            raise ValueError(f"it ends after {read:,} of {layout.count:,} points")


def _binary_chunks(file: BinaryIO, layout: _Layout, chunk_points: int) -> Iterator[Floats]:
    left = layout.count or 0
    while left > 0 and len(chunk := np.fromfile(file, layout.record, min(chunk_points, left))):
        left -= len(chunk)
        yield chunk


def _text_chunks(file: BinaryIO, layout: _Layout, chunk_points: int) -> Iterator[pd.DataFrame]:
    names = list(layout.record.names or ())
    with pd.read_csv(
        file,
        sep=layout.separator,
        names=names,
        index_col=False,
        dtype=float,
        nrows=layout.count,
        chunksize=chunk_points,
    ) as chunks:
        yield from chunks


def _header(file: BinaryIO, last: str) -> list[list[str]]:
    lines = []
    for _ in range(_MAX_HEADER_LINES):
        if words := file.readline(10_000).decode("latin-1").lower().split():
            lines.append(words)
            if words[0] == last:
                return lines
    raise ValueError(f"its header has no {last} line")


def _field_name(written: str) -> str:
    return written.removeprefix("scalar_")  # as CloudCompare saves them


def _ply_layout(file: BinaryIO) -> _Layout:
    lines = _header(file, "end_header")
    encoding = {words[0]: words for words in lines}["format"][1]
    elements = [place for place, words in enumerate(lines) if words[0] in ("element", "end_header")]
    if lines[elements[0]][1] != "vertex":
        raise ValueError("its first element is not vertex")
    order: Literal["<", ">"] = ">" if encoding == "binary_big_endian" else "<"
    fields = [
        (_field_name(words[2]), np.dtype(_PLY_TYPES.get(words[1], words[1])).newbyteorder(order))
        for words in lines[elements[0] : elements[1]]
        if words[0] == "property"
    ]
    return _Layout("ascii" if encoding == "ascii" else "binary", _numeric(fields), int(lines[elements[0]][2]))


def _pcd_layout(file: BinaryIO) -> _Layout:
    header = {words[0]: words[1:] for words in _header(file, "data")}
    repeats = header.get("count", ["1"] * len(header["fields"]))
    fields: list[tuple[str, np.dtype]] = []
    for name, size, kind, repeat in zip(header["fields"], header["size"], header["type"], repeats, strict=True):
        if int(repeat) > _MAX_HEADER_LINES:
            raise ValueError(f"its field {name} repeats {repeat} times")
        for _ in range(int(repeat)):
            padding = name == "_" or int(repeat) > 1
            fields.append((f"_{len(fields)}" if padding else _field_name(name), np.dtype(f"<{kind}{size}")))
    return _Layout(header["data"][0], _numeric(fields), int(header["points"][0]))


def _text_layout(file: BinaryIO) -> _Layout:
    first = file.readline(10_000).decode("latin-1").lower()
    names = re.split(r"[,\s]+", first.strip().lstrip("/# "))
    if names[0] != "x":
        names = [*_TEXT_FIELDS, *(f"_{place}" for place in range(len(names)))][: len(names)]
        file.seek(0)
    return _Layout("ascii", np.dtype([(name, float) for name in names]), None, "," if "," in first else r"\s+")


def _numeric(fields: list[tuple[str, np.dtype]]) -> np.dtype:
    if any(kind.kind not in "iuf" for _, kind in fields):
        raise ValueError("one of its fields is not a number")
    return np.dtype(fields)


def _unpack_pcd(path: Path, layout: _Layout) -> Fields:
    if (layout.count or 0) > MAX_UNSTREAMED_POINTS:
        raise WaysideError(
            f"{path}: is over the limit of {MAX_UNSTREAMED_POINTS:,} points for compressed PCD. Save it as LAZ."
        )
    try:
        import open3d
    except ImportError as error:
        raise WaysideError(
            f"{path}: compressed PCD needs Open3D ({error}). Install wayside[open3d], or save it as binary PCD or LAZ."
        ) from error
    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        points = open3d.t.io.read_point_cloud(path, remove_nan_points=False).point
    fields = {_field_name(name.lower()): values.numpy() for name, values in points.items()}
    x, y, z = fields.pop("positions").T
    return {name: values[:, 0] for name, values in fields.items()} | {"x": x, "y": y, "z": z}
