"""One tile's assets: those that boxes show, and those that the cloud and the ground propose."""

import math
from collections.abc import Iterator, Sequence

from wayside.agents.job import SHARED_MARGIN_M, Job, Place
from wayside.agents.perception.candidates import save_candidates
from wayside.agents.perception.evidence import attach_points, attach_views
from wayside.agents.perception.overhead import from_above
from wayside.agents.perception.recognition import belief, likeness, look
from wayside.agents.perception.subjects import absorb, centre_of, is_same_thing, sized
from wayside.agents.workspace import Piece
from wayside.core.records import Asset, Support
from wayside.tools.manholes import find_patches
from wayside.tools.propose.proposals import LEAST_SCORE, SURE_SCORE, propose
from wayside.tools.topdown import GroundGrid

FIRST_VIEWS, MORE_VIEWS = 2, 4
PROMISING_LIKENESS = 0.06
LEAST_BELIEF = 0.3  # below this a candidate is dropped unrecorded; verification judges the rest
SURE_BELIEF = 0.9
PLAIN_SHAPE = 0.9  # only a dense, clean scan fits this well, and it rules out what it fits far worse
LEAST_PATCH_STRENGTH = 0.15
MOST_PATCHES = 30  # in a tile
PATCH_WIDTH_M = 0.75
ECHO_M = 0.9  # sweeps that are poorly aligned give a plate a second outline this far off

Candidate = tuple[Asset, dict[str, float]]  # with its shape's fit to each category


def locate(job: Job, tile: str, piece: Piece) -> Piece:
    place, assets = job.place(tile), piece.assets
    if job.detects:
        look(job, place, assets, FIRST_VIEWS, known=assets)
    assets = _distinct(job, _believed(job, assets), [])
    if job.survey.detections is None:
        settled = [asset for asset in assets if asset.confidence >= 0.5]
        candidates = [*_from_cloud(job, place), *_from_ground(job, place)]
        if own := [asset for asset, _ in candidates if place.holds(centre_of(job, asset))]:
            save_candidates(job.out, job.fingerprint.whole, tile, own)
        least_fit = LEAST_SCORE if job.has_images else SURE_SCORE
        proposed = [
            (candidate, fits)
            for candidate, fits in candidates
            if max(fits.values()) >= least_fit and not any(_covers(job, asset, candidate) for asset in settled)
        ]
        found = _recognised(job, place, proposed, settled) if job.has_images else [asset for asset, _ in proposed]
        assets = _distinct(job, _believed(job, found), assets)
    assets = _distinct(job, _believed(job, from_above(job, place, assets)), assets)
    assets.sort(key=lambda asset: centre_of(job, asset).round(2).tolist())
    # Those in the margin only compete for points; the tile that holds them reports them.
    own = [asset for asset in assets if place.holds(centre_of(job, asset))]
    for number, asset in enumerate(own):
        asset.id = f"{tile}-{number}"
    attach_points(job, place, assets, own)
    attach_views(job, place, own)
    return Piece(assets=own, skipped=job.frames.take_skipped())


def _from_cloud(job: Job, place: Place) -> Iterator[Candidate]:
    if place.points is None or place.ground is None:
        return
    for proposal in propose(place.points, place.ground, job.survey, job.schema, least_score=0):
        if place.holds(proposal.centre, SHARED_MARGIN_M):
            asset = Asset(
                id="",
                category=proposal.category,
                position=proposal.centre + job.survey.origin,
                measurements=sized(proposal.size_m[0], proposal.size_m[2], proposal.facing_deg),
                support=Support(shape=proposal.confidence),
            )
            yield asset, proposal.shape_scores


def _from_ground(job: Job, place: Place) -> Iterator[Candidate]:
    flat = [name for name, category in job.schema.categories.items() if category.form == "flat"]
    if not (flat and job.has_images and place.ground):
        return
    grid = GroundGrid(place.low_xy - SHARED_MARGIN_M, place.high_xy + SHARED_MARGIN_M, place.ground.height)
    for patch in find_patches(job.frames, grid)[:MOST_PATCHES]:
        if patch.strength >= LEAST_PATCH_STRENGTH:
            fit = min(2 * patch.strength, 1.0)
            asset = Asset(
                id="",
                category=flat[0],
                position=patch.centre + job.survey.origin,
                measurements=sized(PATCH_WIDTH_M, 0),
                support=Support(shape=fit),
            )
            yield asset, dict.fromkeys(flat, fit)


def _recognised(job: Job, place: Place, candidates: Sequence[Candidate], known: Sequence[Asset]) -> list[Asset]:
    """Names each candidate, spending more views only on those that look promising and are still in doubt."""
    pending = list(candidates)
    for view_count in (FIRST_VIEWS, MORE_VIEWS):
        look(job, place, [asset for asset, _ in pending], view_count, known)
        pending = [candidate for candidate in pending if _name(job, *candidate)]
    return [asset for asset, _ in candidates if asset.support and asset.support.looks]


def _name(job: Job, asset: Asset, fits: dict[str, float]) -> bool:
    """Sets the likeliest category, and says whether more views could change the verdict."""
    assert asset.support
    # A sparse cloud tells a plate from a signal head poorly, so any fitting shape lends every category a little.
    best = max(fits.values())
    floor, least = 0.4 * best, 0.25 * best if best > PLAIN_SHAPE else 0.01
    options = {
        name: asset.support.model_copy(update={"shape": max(fit, floor)}) for name, fit in fits.items() if fit > least
    }
    beliefs = {name: belief(support, name, job.schema.categories[name].form) for name, support in options.items()}
    asset.category = max(beliefs, key=beliefs.__getitem__)
    asset.support = options[asset.category]
    promising = (likeness(asset.support, asset.category) or 0) >= PROMISING_LIKENESS
    return beliefs[asset.category] < SURE_BELIEF and (promising or beliefs[asset.category] > LEAST_BELIEF)


def _believed(job: Job, assets: Sequence[Asset]) -> list[Asset]:
    for asset in assets:
        assert asset.support
        asset.confidence = round(belief(asset.support, asset.category, job.schema.categories[asset.category].form), 4)
    return [asset for asset in assets if asset.confidence >= LEAST_BELIEF]


def _covers(job: Job, asset: Asset, other: Asset) -> bool:
    forms = {job.schema.categories[each.category].form for each in (asset, other)} - {"any"}
    return len(forms) <= 1 and is_same_thing(asset, other)


def _distinct(job: Job, candidates: Sequence[Asset], earlier: Sequence[Asset]) -> list[Asset]:
    """Of candidates of one category in one place, one stays: that with the most boxes, or else the most believed."""
    kept = list(earlier)
    for asset in sorted(candidates, key=lambda asset: (-len(asset.observations), -asset.confidence)):
        twin = next((other for other in kept if _twins(job, asset, other)), None)
        if twin is None:
            kept.append(asset)
            continue
        if twin.support and asset.support and twin.confidence < asset.confidence:
            twin.support.shape = asset.support.shape
            twin.support.looks |= asset.support.looks
        absorb(twin, asset)
    return kept


def _twins(job: Job, asset: Asset, other: Asset) -> bool:
    if asset.category != other.category or math.dist(asset.position, other.position) > 10:
        return False
    # The matcher has weighed its own tracks against each other already.
    if all(each.support and each.support.ray_misfit is not None for each in (asset, other)):
        return False
    mounted = job.schema.categories[asset.category].form == "mounted"
    return is_same_thing(asset, other, ECHO_M) if mounted and not other.observations else is_same_thing(asset, other)
