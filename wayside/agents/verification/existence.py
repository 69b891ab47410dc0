"""Rules on whether the asset is there, and is what perception took it for."""

import math

import numpy as np

from wayside.agents.perception.recognition import likeness
from wayside.agents.perception.subjects import is_same_thing, size_of, target_of
from wayside.agents.verification.case import Case, Verdict
from wayside.core.records import Asset
from wayside.tools.backing import backing_of
from wayside.tools.views import sights_of

SURE, UNLIKELY = 0.75, 0.5
UNLIKELY_UNBOXED = 0.6  # a shape that still only half convinces after six views is a bare pole or a tree guard
SURE_BOXES = 0.8
LOOSE_POSITION_M = 0.5
POOR_MISFIT = 2.5
SIZE_SLACK, WILD_SIZE = 1.3, 2.0
HEIGHT_SLACK_M, WILD_HEIGHT_M = 0.3, 0.9
CAMERA_HEIGHT_M = (0.8, 4.0)
PLAIN_SIGHT = 0.3  # the quality of a view in which a detector should manage
SAME_PLACE_M, BESIDE_M = 0.4, 0.8
NARROW_DEG = 10.0
DULL = 0.42  # reflectivity; bare paint returns less, and even faded sheeting more
HOARDING_M2, SURE_OF_HOARDING = 4.0, 0.88
LANE_M = 4.5  # from the route: what stands at head height in the next lane is traffic


def evidence(case: Case) -> Verdict:
    confidence, support = case.asset.confidence, case.asset.support
    looks_alike = likeness(support, case.asset.category) if support else None
    reason = f"All told, it is {confidence:.0%} likely to be a {case.noun}."
    if support and looks_alike is not None:
        reason = f"It looks {looks_alike:.0%} like a {case.noun} in the best of {len(support.looks)} views. {reason}"
    if confidence >= SURE:
        return Verdict("pass", reason)
    unboxed = support and support.boxes is None and looks_alike is not None
    return Verdict(
        "doubt" if confidence >= (UNLIKELY_UNBOXED if unboxed else UNLIKELY) else "fail",
        reason,
        ask="other_views" if case.job.detects else None,
        question="verify_category",
    )


def rays(case: Case) -> Verdict | None:
    support, stations = case.asset.support, len(case.boxed_stations)
    if not support or support.ray_misfit is None:
        return Verdict("doubt", "Only one station has a box on it.") if stations == 1 else None
    sigma_m = float(np.sqrt(np.trace(case.asset.covariance_m2 or np.zeros((3, 3)))))
    meeting = f"Rays from {stations} stations, up to {support.parallax_deg:.0f}° apart,"
    if support.ray_misfit > POOR_MISFIT:
        return Verdict("doubt", f"{meeting} miss each other by {support.ray_misfit:.1f} times their usual error.")
    if sigma_m > LOOSE_POSITION_M:
        return Verdict("doubt", f"{meeting} place it only to within {sigma_m:.1f} m.")
    if stations < 3 and not case.asset.measured("point_count"):
        return Verdict("doubt", f"{meeting} meet, but two rays can meet by chance.")
    return Verdict("pass", f"{meeting} agree on its place to {sigma_m:.2f} m.")


def cloud(case: Case) -> Verdict | None:
    if case.around is None or case.category.form == "flat":
        return None
    count, support = int(case.asset.measured("point_count") or 0), case.asset.support
    reach_m = 0.35 + max(size_of(case.asset)) / 2
    over_ground = case.around[:, 2] + (case.asset.measured("centre_height_m") or 0) > 0.15
    if count >= 5 or np.count_nonzero(over_ground & (np.linalg.norm(case.around, axis=1) < reach_m)) >= 5:
        return Verdict("pass", f"The cloud has {count} points on it." if count >= 5 else "The cloud has points there.")
    if len(case.boxed_stations) == 2 and support and (support.parallax_deg or 90) < NARROW_DEG:
        return Verdict("fail", "Its two rays are nearly parallel, and the cloud has no points where they meet.")
    # A scanner's beams go only so high, so only an absence below what it caught nearby counts.
    if case.around[:, 2].max() < 0 and (case.asset.measured("centre_height_m") or 0) > 2.5:
        return Verdict("doubt", "The cloud has no points there, but the scanner may not have reached so high.")
    if max(size_of(case.asset)) < 0.5 and case.category.form == "mounted":
        return Verdict("doubt", "The cloud has no points there, but the scanner can miss so small a thing.")
    return Verdict("fail", "The place was scanned, and nothing stands there.")


def size(case: Case) -> Verdict | None:
    width_m, height_m = size_of(case.asset)
    if case.category.form == "flat":
        too_big, too_small = width_m / case.category.width_m[1], case.category.width_m[0] / max(width_m, 0.01)
    else:
        # A plate seen edge-on has no width, so only its height can be too small.
        too_big = max(width_m / case.category.width_m[1], height_m / case.category.height_m[1])
        too_small = case.category.height_m[0] / max(height_m, 0.01)
    stated = f"{width_m:.2f} m wide" + f" and {height_m:.2f} m tall" * (case.category.form != "flat")
    excess = max(too_big, too_small)
    if excess <= SIZE_SLACK:
        return Verdict("pass", f"It is {stated}, which suits a {case.noun}.")
    reason = f"It is {stated}: too {'big' if too_big > too_small else 'small'} for a {case.noun}."
    two = too_big > too_small and case.category.form == "mounted" and case.asset.points
    return Verdict("fail" if excess > WILD_SIZE else "doubt", reason, "split" if two else None)


def height(case: Case) -> Verdict | None:
    low_m, high_m = case.category.centre_height_m
    over_m = case.asset.measured("centre_height_m") if case.around is not None else None
    if over_m is not None:
        stated, slack_m = f"Its centre is {over_m:.1f} m over the ground", HEIGHT_SLACK_M
        beyond_m = max(low_m - over_m, over_m - high_m)
    else:
        survey = case.job.survey
        distance_m, frame = survey.plan_tree.query(case.centre[:2])
        rise_m = case.centre[2] - survey.positions[frame, 2]
        stated = f"Its centre is {abs(rise_m):.1f} m {'above' if rise_m > 0 else 'below'} the camera"
        slack_m = HEIGHT_SLACK_M + 0.1 * distance_m + survey.position_sigma_m  # the ground may slope
        beyond_m = max(low_m - CAMERA_HEIGHT_M[1] - rise_m, rise_m + CAMERA_HEIGHT_M[0] - high_m)
    if beyond_m <= slack_m:
        return Verdict("pass", f"{stated}, which suits a {case.noun}.")
    return Verdict(
        "fail" if beyond_m > slack_m + WILD_HEIGHT_M else "doubt", f"{stated}, where no {case.noun} belongs."
    )


def sightings(case: Case) -> Verdict | None:
    """Without a cloud nothing is known of what hides it, and the matcher has counted its absences already."""
    if not 0 < len(case.boxed_stations) <= 2 or case.place.occluders is None:
        return None
    sights = sights_of(case.job.survey, target_of(case.job, case.asset), case.place.occluders)
    plain = set(case.job.survey.station[sights.frame[(sights.quality > PLAIN_SIGHT) & (sights.clear > 0.8)]])
    missed = len(plain - case.boxed_stations)
    if missed <= len(case.boxed_stations) + 1:
        return None
    recognised = case.asset.support and (likeness(case.asset.support, case.asset.category) or 0) > 0.5
    reason = (
        f"It has boxes from {len(case.boxed_stations)} stations, but {missed} more have a clear view and show none."
    )
    return Verdict("doubt" if recognised or len(case.boxed_stations) > 1 else "fail", reason)


def backing(case: Case) -> Verdict | None:
    """A picture on a hoarding, or a plate on a lorry, is part of a surface much larger than itself."""
    if case.around is None or case.category.form in ("flat", "pole"):
        return None
    over_m = case.asset.measured("centre_height_m") or 0
    behind = backing_of(case.around[case.around[:, 2] + over_m > 0.25], *size_of(case.asset))
    if behind is None:
        return None
    if case.job.survey.plan_tree.query(case.centre[:2])[0] < LANE_M and over_m < 3.8 and behind.in_the_open:
        return Verdict("fail", "It is on a large body that stands in the road, so it travels with a vehicle.")
    if not behind.flush:
        return None
    if case.asset.category == "traffic_sign" and not behind.in_the_open:
        return Verdict(
            "doubt", "It lies flat on a wall: it is fixed there, or only a picture.", question="verify_picture"
        )
    return Verdict("fail", "It has no depth of its own in a larger surface, so it is only a picture.")


def sheeting(case: Case) -> Verdict | None:
    """A sign's face throws the beam back. Its back is dull, so dullness counts only against a doubtful sign."""
    reflectivity, confidence = case.asset.measured("reflectivity"), case.asset.confidence
    if case.asset.category != "traffic_sign" or not case.job.detects or reflectivity is None or reflectivity > DULL:
        return None
    hoarding = math.prod(size_of(case.asset)) > HOARDING_M2 and confidence < SURE_OF_HOARDING
    if hoarding or confidence < SURE:
        return Verdict("fail", "It has no reflective sheeting and is not much like a sign, so it is some other board.")
    return None


def rival(case: Case) -> Verdict | None:
    support = case.asset.support
    if not support or not support.looks:
        return None
    beliefs = {name: likeness(support, name) or 0 for name in next(iter(support.looks.values()))}
    other = max(beliefs, key=beliefs.__getitem__)
    # The backs of plates and of signal heads look alike, so a detector that is sure from many sides is believed.
    if (
        support.boxes is None
        or (support.boxes > SURE_BOXES and case.category.form == "mounted")
        or beliefs[other] < max(0.5, 3 * beliefs.get(case.asset.category, 0))
    ):
        return None
    return Verdict("doubt", f"It looks more like a {other.replace('_', ' ')}.", "another_category", other)


def duplicate(case: Case) -> Verdict | None:
    """Once measured, two records can turn out to stand in one place. The more believed one asks for the merge."""
    asset = case.asset
    for other in case.neighbours if asset.points else []:
        if other.category != asset.category or other is asset:
            continue
        # What stands on the ground cannot be stacked, so an open lid or a column's top is no second asset.
        axes = 2 if case.category.form in ("pole", "upright") else 3
        apart_m = math.dist(asset.position[:axes], other.position[:axes])
        weaker = (other.confidence, other.id) < (asset.confidence, asset.id)
        if case.category.form == "pole" and apart_m < SAME_PLACE_M:
            if _column_rank(other) < _column_rank(asset):
                return Verdict("doubt", "Another record is a part of its column.", "merge", other.id)
            continue
        if apart_m < SAME_PLACE_M and weaker and is_same_thing(asset, other):
            return Verdict("doubt", "Another record stands in the same place.", "merge", other.id)
        # A detector's boxes on a cluster of heads can cross in the air between them.
        if case.job.detects and apart_m < BESIDE_M and case.category.form == "mounted" and not other.points:
            return Verdict("doubt", "A record beside it has no points of its own.", "merge", other.id)
    return None


def _column_rank(asset: Asset) -> tuple[int, float, str]:
    """The taller by a metre or so, and then the one with more points."""
    return round(size_of(asset)[1] / 2), asset.measured("point_count") or 0, asset.id


def occupied(case: Case) -> Verdict | None:
    """Seen edge-on or from behind, a plate and a signal head each pass for the other."""
    asset = case.asset
    for other in case.neighbours if case.job.detects and case.category.form == "mounted" else []:
        mounted = case.job.schema.categories[other.category].form == "mounted"
        near = math.dist(asset.position, other.position) < SAME_PLACE_M and is_same_thing(asset, other)
        if mounted and near and other.category != asset.category and other.confidence > asset.confidence:
            return Verdict("fail", f"A likelier {other.category.replace('_', ' ')} stands in the same place.")
    return None


RULES = (evidence, rays, cloud, size, height, sightings, backing, sheeting, rival, duplicate, occupied)
