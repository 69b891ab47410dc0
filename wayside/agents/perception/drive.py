"""The steps that span the whole drive: boxes in each frame, then tracks, dealt out to the tiles."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TypeVar

import numpy as np

from wayside.agents.job import SHARED_MARGIN_M, Job, tile_name
from wayside.agents.perception.lifting import lift_boxes
from wayside.agents.perception.subjects import observations_of, sized
from wayside.agents.workspace import Piece
from wayside.core.arrays import Floats
from wayside.core.detections import Detections
from wayside.core.errors import WaysideError
from wayside.core.records import Asset, Support
from wayside.survey.orthophoto import open_orthophoto
from wayside.survey.tiles import TILE_M
from wayside.tools.consolidate import consolidate
from wayside.tools.detect.frames import detect_frame
from wayside.tools.detect.loading import detector_fingerprint
from wayside.tools.match import match
from wayside.tools.match.affinity import load_affinity
from wayside.tools.match.appearance import embed_boxes
from wayside.tools.propose.proposals import REACH_M
from wayside.tools.seek import seek_again
from wayside.tools.triangulate import Tracks

Item = TypeVar("Item")

LEAST_SCORE = 0.2  # a detector's weaker boxes are mostly repeats, which make ghosts
LEAST_TRACK_BELIEF = 0.25
DETECTED_REACH_M = REACH_M + 5  # beyond this from the route, a detector's finds belong to other streets


def detection_inputs(job: Job) -> tuple[object, ...]:
    if not job.detects:
        return ()
    survey = job.survey
    # A panorama is cut into views about the true horizon; nothing else about a pose matters here.
    downs = [survey.world_from_camera[f, 2].round(2).tolist() for f in range(len(survey)) if survey.is_panorama(f)]
    names = {name: category.aliases for name, category in job.schema.categories.items()}
    tools = (detector_fingerprint(job.settings), job.settings.model("embedder"), job.cloud is None)
    return job.fingerprint.images, survey.images, survey.cameras, downs, names, tools


def matching_inputs(job: Job) -> tuple[object, ...]:
    shapes = {
        name: category.model_dump(include={"aliases", "form", "height_m", "width_m", "centre_height_m"})
        for name, category in job.schema.categories.items()
    }
    matcher, weights = job.settings.matcher, Path(job.settings.matcher)
    load_affinity(matcher)  # a wrong name is refused before the long steps
    return (
        job.fingerprint.whole,
        shapes,
        hashlib.sha256(weights.read_bytes()).hexdigest() if weights.is_file() else matcher,
    )


def models(job: Job) -> dict[str, str]:
    return (
        {"detector": detector_fingerprint(job.settings), "embedder": job.settings.model("embedder")}
        if job.detects
        else {}
    )


def detect(job: Job, unit: str, piece: Piece) -> Piece:
    frame = int(unit)
    image = job.frames.image(frame)
    if image is None:
        return Piece(skipped=job.frames.take_skipped())
    found = detect_frame(job.detector, job.survey, frame, image, name_proposals=job.cloud is None)
    return Piece(boxes=[(frame, *box) for box in zip(found.category, found.xyxy.round(1), found.score, strict=True)])


def match_drive(job: Job, found: Sequence[Piece]) -> Iterator[tuple[str, Piece]]:
    """The assets that the boxes show, under each tile that they are in or near."""
    survey, detections = job.survey, _detections(job, found)
    tracks = _match(job, detections)
    if job.detects and job.cloud is None:
        detections = Detections.join([detections, seek_again(job.frames, detections[tracks.label < 0], job.schema)])
        tracks = _match(job, detections)
    wanted = tracks.confidence >= LEAST_TRACK_BELIEF
    lifted: list[Asset] = []
    if job.detects:
        wanted &= survey.plan_tree.query(tracks.centre[:, :2])[0] < DETECTED_REACH_M
    elif job.cloud:
        lifted, replaced = lift_boxes(job, detections, tracks)
        wanted &= ~np.isin(np.arange(len(tracks)), replaced)
    members, kept = tracks.members(), np.flatnonzero(wanted)
    own = consolidate(survey, detections, tracks, kept) if job.detects else [(track, members[track]) for track in kept]
    tracked = _by_tile((tracks.centre[track], (track, rows)) for track, rows in own)
    placed_by_cloud = _by_tile((np.subtract(asset.position, survey.origin), asset) for asset in lifted)
    for tile in sorted(_searched_tiles(job) | tracked.keys() | placed_by_cloud.keys()):
        assets = [_tracked(job, detections[rows], tracks, int(track)) for track, rows in tracked[tile]]
        yield tile, Piece(assets=assets + placed_by_cloud[tile])


def _by_tile(placed: Iterable[tuple[Floats, Item]]) -> dict[str, list[Item]]:
    by_tile = defaultdict(list)
    for centre, item in placed:
        for tile in _tiles_near(centre, SHARED_MARGIN_M):
            by_tile[tile].append(item)
    return by_tile


def _match(job: Job, detections: Detections) -> Tracks:
    name = job.settings.matcher
    appearance = embed_boxes(job.survey, detections, job.settings.model("embedder")) if name == "visual" else None
    return match(job.survey, detections, job.schema, appearance, load_affinity(name))


def _detections(job: Job, found: Sequence[Piece]) -> Detections:
    given = job.survey.detections
    if given is None:
        if found and all(piece.skipped for piece in found):
            raise WaysideError(f"No image of the survey can be read. {next(iter(found[0].skipped.values()))}")
        boxes = [box for piece in found for box in piece.boxes if box[3] >= LEAST_SCORE]
        return Detections(*map(np.array, zip(*boxes, strict=True))) if boxes else Detections.empty()
    written, row = np.unique(given.category, return_inverse=True)
    names = [job.schema.category_named(name) for name in written]
    if None in names:
        raise WaysideError(
            f"{job.folder / 'detections.csv'}: the category {str(written[names.index(None)])!r} is not in the schema. "
            "Remove its rows, or add it to a knowledge base's schema.toml as a category or an alias."
        )
    return replace(given, category=np.array(names, str)[row])


def _tracked(job: Job, boxes: Detections, tracks: Tracks, track: int) -> Asset:
    return Asset(
        id="",
        category=tracks.category[track],
        position=(tracks.centre[track] + job.survey.origin).tolist(),
        covariance_m2=tracks.covariance[track].tolist(),
        observations=observations_of(job.survey, boxes),
        measurements=sized(*tracks.size_m[track]),
        support=Support(
            boxes=tracks.confidence[track], ray_misfit=tracks.misfit[track], parallax_deg=tracks.parallax_deg[track]
        ),
    )


def _searched_tiles(job: Job) -> set[str]:
    """Those whose cloud or orthophoto is searched for assets that no box shows."""
    cloud, from_above = job.cloud if job.survey.detections is None else None, open_orthophoto(job.survey) is not None
    if cloud is None and not from_above:
        return set()
    passed = {tile for position in job.survey.positions for tile in _tiles_near(position, REACH_M)}
    return passed if from_above or cloud is None else passed & {tile_name(*tile) for tile in cloud.tiles}


def _tiles_near(point: Floats, reach_m: float) -> list[str]:
    spans = (range(int((axis - reach_m) // TILE_M), int((axis + reach_m) // TILE_M) + 1) for axis in point[:2])
    return [tile_name(*tile) for tile in product(*spans)]
