"""Streams a survey's cloud files into its local frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import laspy
import lazrs
import numpy as np
from laspy.errors import LaspyException
from pyproj.exceptions import CRSError

from wayside.core.arrays import Floats, Ints
from wayside.core.errors import WaysideError
from wayside.survey.cloud_formats import Fields, stream_fields
from wayside.survey.coordinates import Placement, in_degrees
from wayside.survey.limits import MAX_CLOUD_FILE_POINTS
from wayside.survey.survey import Survey

CLOUD_SUFFIXES = (".las", ".laz", ".ply", ".pcd")
CHUNK_POINTS = 1_000_000

_VERTICAL_UNITS_KEY = 4099  # of GeoTIFF; laspy leaves it out of the system that it parses
_VERTICAL_UNITS = {9001: "m", 9002: "ft", 9003: "us-ft"}
_DAMAGE = (LaspyException, lazrs.LazrsError, ValueError, LookupError, TypeError, EOFError)


@dataclass(frozen=True)
class Chunk:
    xyz: Floats  # local; NaN for a point that the scanner left empty
    intensity: Floats  # as written; all 0 when the file has none
    extra: Fields


def read_points(survey: Survey, extra: Sequence[str] = ()) -> Iterator[Chunk]:
    """Every point of every cloud file, in order. `extra` names other fields to read, in any letter case."""
    for path in survey.cloud_files:
        try:
            yield from _read_file(path, survey, extra)
        except _DAMAGE as error:
            raise WaysideError(f"{path}: cannot be read as a point cloud ({error}). Export it again.") from error


def read_point_labels(survey: Survey) -> tuple[Ints, Ints]:
    """Each point's true Semantic and Instance, by `Points.index`. For evaluations only."""
    chunks = [chunk.extra for chunk in read_points(survey, ["Semantic", "Instance"])]
    if not chunks:
        raise WaysideError(f"{survey.folder}: has no cloud. Give a survey with labelled points.")
    semantic, instance = (np.concatenate([chunk[name] for chunk in chunks]).astype(int) for name in chunks[0])
    return semantic, instance


def cloud_placement(path: Path, survey: Survey) -> Placement:
    """What survey.toml says of the clouds' coordinates, and after that what this file's header says."""
    given = survey.manifest.clouds
    if not _is_las(path) or given.crs or survey.crs.own is None:
        return given
    with laspy.open(path) as reader:
        header = reader.header
    try:
        system = header.parse_crs()
    except CRSError:
        raise WaysideError(
            f"{path}: its coordinate system is not understood. Give it as crs under [clouds] in survey.toml."
        ) from None
    keys = {key.id: key.value_offset for keys in header.vlrs.get("GeoKeyDirectoryVlr") for key in keys.geo_keys}
    stated = system is not None and (system.is_projected or (system.is_geographic and abs(header.maxs[1]) <= 90))
    z_unit = given.z_unit or given.unit or _VERTICAL_UNITS.get(keys.get(_VERTICAL_UNITS_KEY, 0))
    return given.model_copy(update={"crs": system.srs if stated else None, "z_unit": z_unit})


def _is_las(path: Path) -> bool:
    return path.suffix.lower() in (".las", ".laz")


def _read_file(path: Path, survey: Survey, extra: Sequence[str]) -> Iterator[Chunk]:
    placement = cloud_placement(path, survey)
    wanted = [name.lower() for name in extra]
    for fields in _stream_las(path, wanted) if _is_las(path) else stream_fields(path, CHUNK_POINTS):
        if absent := [name for name in extra if name.lower() not in fields]:
            raise WaysideError(f"{path}: its points have no {' or '.join(absent)}. Give a cloud that has.")
        # Each coordinate stays contiguous, which makes the arithmetic on it several times quicker.
        xyz = np.array([fields["x"], fields["y"], fields["z"]], float).T
        if in_degrees(placement.crs or survey.crs.own) and (abs(xyz[:, :2]) > 360).any():
            raise WaysideError(
                f"{path}: is not in degrees, as the poses are. Give its system as crs under [clouds] in survey.toml."
            )
        xyz = placement.convert(xyz, survey.crs.own, survey.crs.metric)
        xyz -= survey.origin
        intensity = fields["intensity"] if "intensity" in fields else np.zeros(len(xyz))
        yield Chunk(xyz, intensity, {name: fields[name.lower()] for name in extra})


def _stream_las(path: Path, extra: list[str]) -> Iterator[Fields]:
    # From LAS 1.4 on, each field is compressed apart, and those not asked for cost nothing.
    selection = laspy.DecompressionSelection.all()
    if not extra:
        selection = laspy.DecompressionSelection.base().decompress_z().decompress_intensity()
    with laspy.open(path, decompression_selection=selection) as reader:
        count = reader.header.point_count
        if count > MAX_CLOUD_FILE_POINTS:
            raise WaysideError(f"{path}: is over the limit of {MAX_CLOUD_FILE_POINTS:,} points a file. Split it.")
        names = {name.lower(): name for name in reader.header.point_format.dimension_names}
        read = 0
        for points in reader.chunk_iterator(CHUNK_POINTS):
            read += len(points)
            others = {name: np.array(points[names[name]]) for name in ["intensity", *extra] if name in names}
            yield others | {axis: np.asarray(points[axis]) for axis in "xyz"}
        if read != count:
            raise ValueError(f"it ends after {read:,} of {count:,} points")
