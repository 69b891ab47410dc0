"""Gives located assets their points, their measurements and their best pictures."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw

from wayside.agents.job import Job, Place
from wayside.agents.perception.overhead import ABOVE, picture_from_above, seen_only_from_above
from wayside.agents.perception.subjects import centre_of, sights_for, size_of, target_of
from wayside.core.arrays import Floats
from wayside.core.files import replacing
from wayside.core.records import Asset, Measurement, Observation, View
from wayside.tools.measure import measure
from wayside.tools.segment import segment
from wayside.tools.views import Sights

VIEW_COUNT = 3
CROP_PX, CONTEXT_PX = 384, 480
CONTEXT_SIDES = 3.0  # how many times the box's longer side a context picture spans
LEAST_POINTS = 8
WHOLE_SHARE = 0.75  # points that span less of the boxes' height than this are only a part of the asset


def attach_points(job: Job, place: Place, rivals: Sequence[Asset], assets: Sequence[Asset]) -> None:
    """All of `rivals` compete for the points; only `assets`, which are among them, are changed."""
    points, ground = place.points, place.ground
    if points is None or ground is None or not assets:
        return
    wanted = set(map(id, assets))
    for asset, rows in zip(rivals, segment(job.survey, points, ground, rivals, job.schema, job.outliner), strict=True):
        if id(asset) not in wanted:
            continue
        own, category = points[rows], job.schema.categories[asset.category]
        asset.measurements["point_count"] = Measurement(value=len(own))
        if len(own) >= LEAST_POINTS:
            _take_measurements(job, asset, category.form, *measure(own, ground, category, surroundings=points))
        centre = centre_of(job, asset)
        asset.measurements.setdefault("centre_height_m", Measurement(value=ground.over(centre)))
        if len(own):
            stem = job.evidence_stem(own.index.tobytes(), centre.round(3).tolist())
            asset.points = f"{stem}.npy"
            _save(job, asset.points, np.column_stack([own.xyz - centre, own.intensity]).astype(np.float32))
            _save(job, f"{stem}.index.npy", own.index)


def _take_measurements(job: Job, asset: Asset, form: str, centre: Floats, found: dict[str, Measurement]) -> None:
    """The points' word stands, unless the boxes show that the scanner caught only a part of the asset."""
    if form == "flat":
        return
    boxed = any(seen.detected for seen in asset.observations)
    if boxed and not WHOLE_SHARE < found["height_m"].value / max(size_of(asset)[1], 0.01) < 1 / WHOLE_SHARE:
        asset.measurements |= {name: found[name] for name in ("lean_deg", "reflectivity") if name in found}
        if form == "pole":
            x, y, _ = (centre + job.survey.origin).tolist()
            asset.position = (x, y, asset.position[2])
        return
    asset.measurements |= found
    rays_m2 = np.trace(asset.covariance_m2) if asset.covariance_m2 else np.inf
    # The scanner sees one side, so the middle of its points is out by a share of the asset's depth.
    points_m2 = 3 * (0.04**2 + (found["depth_m"].value / 4) ** 2 * (form != "pole"))
    share = 1 / (1 + points_m2 / rays_m2) if form != "pole" else 1.0
    x, y, z = (1 - share) * np.array(asset.position) + share * (centre + job.survey.origin)
    asset.position = (float(x), float(y), float(z))
    variance_m2 = share * points_m2 / 3 + job.survey.position_sigma_m**2 / 2
    asset.covariance_m2 = ((variance_m2, 0, 0), (0, variance_m2, 0), (0, 0, variance_m2))


def attach_views(job: Job, place: Place, assets: Sequence[Asset], count: int = VIEW_COUNT) -> None:
    for asset in assets:
        above = _views_from_above(job, asset)
        if not job.has_images or seen_only_from_above(asset):
            asset.views = above
            continue
        sights = job.frames.best(_informed_sights(job, place, asset), count)
        asset.views = [view for row in range(len(sights)) if (view := _view(job, sights, row))]
        boxed = {seen.image for seen in asset.observations}
        asset.observations += [
            Observation(image=view.image, xyxy=view.xyxy, score=asset.confidence, detected=False)
            for view in asset.views
            if view.image not in boxed
        ]
        asset.views += above  # last, since an orthophoto is of another day


def _views_from_above(job: Job, asset: Asset) -> list[View]:
    if (found := picture_from_above(job, asset)) is None:
        return []
    pixels, xyxy = found
    name = f"{job.evidence_stem(ABOVE, pixels.tobytes())}.jpg"
    _save_picture(job, name, Image.fromarray(pixels), CROP_PX)
    return [View(image=ABOVE, xyxy=xyxy.round(1), range_m=0, bearing_deg=0, crop=name)]


def _informed_sights(job: Job, place: Place, asset: Asset) -> Sights:
    """Prefers the frames in which the asset was recognised."""
    target, (width_m, height_m) = target_of(job, asset), size_of(asset)
    if job.schema.categories[asset.category].form != "pole":
        target = replace(target, width_m=max(width_m, 0.4 * height_m, 0.2), height_m=max(height_m, 0.2))
    sights, looks = sights_for(job, place, asset, target), asset.support.looks if asset.support else {}
    shown = [looks.get(job.survey.images[frame], {}).get(asset.category, 0.4) for frame in sights.frame]
    return replace(sights, quality=sights.quality * (0.3 + np.array(shown)))


def _view(job: Job, sights: Sights, row: int) -> View | None:
    frame, xyxy = int(sights.frame[row]), sights.xyxy[row].round(1)
    image, pixels = job.survey.images[frame], job.frames.crop(frame, xyxy)
    if pixels is None:
        return None
    stem = job.evidence_stem(image, xyxy.tolist())
    _save_picture(job, f"{stem}.jpg", Image.fromarray(pixels), CROP_PX)
    _save_picture(job, f"{stem}-context.jpg", _marked(job, frame, xyxy), CONTEXT_PX)
    return View(
        image=image,
        xyxy=xyxy,
        range_m=round(sights.range_m[row], 2),
        bearing_deg=round(sights.bearing_deg[row], 1),
        crop=f"{stem}.jpg",
        context=f"{stem}-context.jpg",
    )


def _marked(job: Job, frame: int, xyxy: Floats) -> Image.Image:
    camera, middle = job.survey.camera(frame), (xyxy[:2] + xyxy[2:]) / 2
    half = np.clip(CONTEXT_SIDES * (xyxy[2:] - xyxy[:2]).max(), CONTEXT_PX, camera.height) / 2
    corner, pixels = job.frames.window(frame, middle, half)
    picture = Image.fromarray(pixels)
    outline = (xyxy - np.tile(corner, 2) + (-3, -3, 3, 3)).tolist()
    ImageDraw.Draw(picture).rectangle(outline, outline="red", width=max(2, round(half / 100)))
    return picture


def _save_picture(job: Job, name: str, picture: Image.Image, longest_px: int) -> None:
    picture.thumbnail((longest_px, longest_px))
    with replacing(job.out / name) as draft:
        picture.save(draft, quality=90)


def _save(job: Job, name: str, array: Floats) -> None:
    with replacing(job.out / name) as draft:
        np.save(draft, array)
