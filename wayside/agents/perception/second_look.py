"""Answers the requests that verification sends back."""

import numpy as np

from wayside.agents.job import Job, Place
from wayside.agents.perception.evidence import VIEW_COUNT, attach_points, attach_views
from wayside.agents.perception.locating import MORE_VIEWS
from wayside.agents.perception.recognition import belief, likeness, look
from wayside.agents.perception.subjects import absorb, sized
from wayside.agents.workspace import Piece
from wayside.core.records import Asset, Request
from wayside.tools.voxels import components, groups

EXTRA_VIEWS = 2  # in each round
GAP_M = 0.15  # between two things


def look_again(job: Job, tile: str, piece: Piece) -> Piece:
    place, assets = job.place(tile), {asset.id: asset for asset in piece.assets}
    reshaped: list[Asset] = []
    for asset in piece.assets:
        for request in asset.waiting if asset.id in assets else []:
            match request.kind:
                case "other_views":
                    _other_views(job, place, asset, request, piece.assets)
                case "closer_crop":  # comprehension does the rest, and verification records what came of it
                    attach_views(job, place, [asset], VIEW_COUNT + EXTRA_VIEWS)
                case "another_category":
                    reshaped += _another_category(job, place, asset, request, piece.assets)
                case "merge":
                    reshaped += _merge(asset, assets.pop(request.subject or "", None), request)
                case "split":
                    parts = _split(job, asset, request)
                    assets |= {part.id: part for part in parts}
                    reshaped += parts
    reshaped = [asset for asset in assets.values() if any(asset is each for each in reshaped)]
    for asset in reshaped:
        asset.attributes, asset.checks = {}, []
    attach_points(job, place, list(assets.values()), reshaped)
    attach_views(job, place, reshaped)
    return Piece(assets=list(assets.values()), skipped=piece.skipped | job.frames.take_skipped())


def _other_views(job: Job, place: Place, asset: Asset, request: Request, known: list[Asset]) -> None:
    assert asset.support
    before = len(asset.support.looks)
    look(job, place, [asset], max(before, MORE_VIEWS - EXTRA_VIEWS) + EXTRA_VIEWS, known)
    asset.confidence = round(belief(asset.support, asset.category, job.schema.categories[asset.category].form), 4)
    added = len(asset.support.looks) - before
    request.reply = (
        f"Looked at {added} more views; confidence is now {asset.confidence:.0%}."
        if added
        else "No other frame shows it."
    )


def _another_category(job: Job, place: Place, asset: Asset, request: Request, known: list[Asset]) -> list[Asset]:
    assert asset.support
    look(job, place, [asset], len(asset.support.looks) + EXTRA_VIEWS, known)
    other = request.subject or asset.category
    own, rival = (likeness(asset.support, name) or 0 for name in (asset.category, other))
    if rival < 2 * own:
        request.reply = f"In more views it looks as much like a {asset.category.replace('_', ' ')}, which it stays."
        return []
    asset.category, request.reply = other, f"More views agree, so it is now a {other.replace('_', ' ')}."
    asset.confidence = round(belief(asset.support, other, job.schema.categories[other].form), 4)
    return [asset]


def _merge(asset: Asset, other: Asset | None, request: Request) -> list[Asset]:
    request.reply = "Merged: the two are one asset." if other else "The other was merged with a third."
    if other is None:
        return []
    absorb(asset, other)
    return [asset]


def _split(job: Job, asset: Asset, request: Request) -> list[Asset]:
    xyz = np.load(job.out / asset.points)[:, :3].astype(float) if asset.points else np.empty((0, 3))
    parts = [rows for rows in groups(components(xyz, GAP_M)) if len(rows) > len(xyz) / 5] if len(xyz) else []
    if len(parts) < 2:
        request.reply = "Its points show no place to part it."
        return []
    request.reply = f"Its points part into {len(parts)}."
    return [
        asset.model_copy(
            deep=True,
            update={
                "id": f"{asset.id}.{number}" if number else asset.id,
                "position": tuple((np.median(xyz[rows], axis=0) + asset.position).tolist()),
                "measurements": sized(np.hypot(*np.ptp(xyz[rows, :2], axis=0)), np.ptp(xyz[rows, 2])),
                "observations": [],
            },
        )
        for number, rows in enumerate(parts)
    ]
