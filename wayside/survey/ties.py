"""Ties: things seen from two stations. Their rays meet only if the poses are right, so they test a convention."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from wayside.core.arrays import Floats, Ints
from wayside.core.errors import UnreadableImage
from wayside.survey.survey import Survey

_BASELINE_M = (1.5, 30.0)
_TYPICAL_RANGE_M = 15.0
_IMAGE_PAIRS, _PANORAMA_PAIRS, _BOX_PAIRS = 8, 4, 150
_MATCHES_A_PAIR, _BOXES_A_FRAME, _MOST_BOX_TIES = 300, 40, 4000
_FEATURE_SIGMA_DEG, _BOX_SIGMA_DEG = 0.1, 0.3
_ENOUGH_FEATURES = 300
_LEAST_PARALLAX_DEG = 1.0
_SIZE_SIGMA = 0.15  # of the logarithm of a box's implied height
_ON_THE_VEHICLE_DEG = 0.3  # a feature that moves less than this between images


@dataclass(frozen=True)
class Ties:
    """A feature has one partner. A box is tied to every box of its category in the other frame, and counts once."""

    kind: str  # for messages
    frames: Ints  # the frames that the ties use, in the survey's numbering
    pair: Ints  # (n, 2) places in `frames`
    rays: Floats  # (n, 2, 3) in each camera's axes
    group: Ints  # rises; shared by the ties of one feature or box
    heights_rad: Floats | None  # (n, 2), of boxes
    sigma_deg: float

    @cached_property
    def _starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.group, prepend=-1))

    def __len__(self) -> int:
        return len(self._starts)

    def support(self, positions: Floats, world_from_camera: Floats) -> float:
        """About how many features or boxes agree with these poses of `frames`."""
        agreement = self.meet(positions, world_from_camera)[0]
        return float(np.maximum.reduceat(agreement, self._starts).sum()) if len(self) else 0.0

    def meet(self, positions: Floats, world_from_camera: Floats) -> tuple[Floats, Floats, Floats]:
        """For each tie: how well its rays meet ahead of both cameras (0 to 1), where, and at what angle in degrees."""
        rays = np.einsum("nkij,nkj->nki", world_from_camera[self.pair], self.rays)
        baseline = positions[self.pair[:, 1]] - positions[self.pair[:, 0]]
        length = np.linalg.norm(baseline, axis=1) + 1e-9
        baseline = baseline / length[:, None]
        cosine = np.einsum("nki,ni->nk", rays, baseline).clip(-1 + 1e-9, 1 - 1e-9)
        sine, parallax = np.sqrt(1 - cosine**2), np.diff(np.arccos(cosine))[:, 0]
        # Rays that meet leave the baseline to the same side, the second at the wider angle.
        sideways = (rays - cosine[..., None] * baseline[:, None]) / sine[..., None]
        miss_deg = np.degrees(np.linalg.norm(sideways[:, 0] - sideways[:, 1], axis=1) * sine.min(axis=1))
        misfit = (miss_deg / self.sigma_deg) ** 2
        if self.heights_rad is not None:
            misfit += (np.diff(np.log(self.heights_rad / sine))[:, 0] / _SIZE_SIGMA) ** 2
        ahead = np.degrees(parallax) > _LEAST_PARALLAX_DEG
        range_m = length * sine[:, 1] / np.where(ahead, np.sin(parallax), 1)
        places = positions[self.pair[:, 0]] + rays[:, 0] * range_m[:, None]
        return np.where(ahead, np.exp(-misfit / 2), 0), places, np.degrees(parallax)


def find_ties(survey: Survey) -> Ties | None:
    """Ties from a few images spread along the drive or, where those give fewer, from the supplied boxes."""
    features = _feature_ties(survey) if survey.image_folder else None
    if features and len(features) >= _ENOUGH_FEATURES:
        return features
    return max(filter(None, [features, _box_ties(survey)]), key=len, default=None)


def _pairs(survey: Survey, frames: Ints, most: int) -> list[tuple[int, int]]:
    """Up to `most` pairs among `frames`, each of one camera at two nearby stations, taking the cameras in turn."""
    cameras = np.unique(survey.camera_index[frames])
    pairs = []
    for turn, camera in enumerate(cameras[:most]):
        own = frames[survey.camera_index[frames] == camera]
        own = own[survey.station[own].argsort(kind="stable")]
        count = len(range(turn, most, len(cameras)))
        shares = (np.arange(count) + (turn + 0.5) / len(cameras)) / count
        for start in np.unique((shares * max(len(own) - 1, 1)).astype(int)):
            for first in (start, 0):  # a drive of a few metres has its only pair at the start
                later = own[first + 1 : first + 300]
                apart = np.linalg.norm(survey.positions[later] - survey.positions[own[first]], axis=1)
                if len(usable := later[(apart >= _BASELINE_M[0]) & (apart <= _BASELINE_M[1])]):
                    pairs.append((int(own[first]), int(usable[0])))
                    break
    return sorted(set(pairs))


def _feature_ties(survey: Survey) -> Ties | None:
    pairs = _pairs(survey, np.arange(len(survey)), _PANORAMA_PAIRS if survey.is_panorama(0) else _IMAGE_PAIRS)
    features = {frame: _features(survey, frame) for frame in sorted({frame for pair in pairs for frame in pair})}
    frames, rays = [], []
    for pair in pairs:
        (first_rays, first), (second_rays, second) = (features[frame] for frame in pair)
        if min(len(first), len(second)) < 2:
            continue
        nearest = cv2.BFMatcher(cv2.NORM_L2).knnMatch(first, second, k=2)
        clear = [best for best, next_best in nearest if best.distance < 0.75 * next_best.distance]
        clear.sort(key=lambda match: match.distance)
        both = np.array([(first_rays[match.queryIdx], second_rays[match.trainIdx]) for match in clear]).reshape(
            -1, 2, 3
        )
        moved = np.linalg.norm(both[:, 0] - both[:, 1], axis=1) > np.radians(_ON_THE_VEHICLE_DEG)
        rays.append(both[moved][:_MATCHES_A_PAIR])
        frames += [pair] * len(rays[-1])
    if not frames:
        return None
    return _ties("image features", survey, np.array(frames), np.concatenate(rays), np.arange(len(frames)), None)


def _features(survey: Survey, frame: int) -> tuple[Floats, Floats]:
    """The rays and descriptors of a frame's SIFT features; none if its image cannot be read."""
    try:
        grey = cv2.cvtColor(survey.read_image(frame), cv2.COLOR_RGB2GRAY)
    except UnreadableImage:
        return np.empty((0, 3)), np.empty((0, 128))
    height, width = grey.shape
    # A panorama's top is sky and its bottom is the vehicle.
    top, bottom, widest = (height // 4, height * 2 // 3, 1920) if survey.is_panorama(frame) else (0, height, 720)
    scale = min(1, widest / width)
    small = cv2.resize(grey[top:bottom], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    points, descriptors = cv2.SIFT.create(2000, contrastThreshold=0.02).detectAndCompute(small, None)
    if not points:
        return np.empty((0, 3)), np.empty((0, 128))
    pixels = (np.array([point.pt for point in points]) + 0.5) / scale + (0, top)
    return survey.camera(frame).rays(pixels), descriptors


def _box_ties(survey: Survey) -> Ties | None:
    if survey.detections is None or not len(survey.detections):
        return None
    boxes = survey.detections
    order = np.lexsort([-boxes.score, boxes.frame])
    sorted_frames = boxes.frame[order]
    rows = []
    for pair in _pairs(survey, np.unique(sorted_frames), _BOX_PAIRS):
        ranges = zip(np.searchsorted(sorted_frames, pair), np.searchsorted(sorted_frames, pair, "right"), strict=True)
        first, second = (order[start:end][:_BOXES_A_FRAME] for start, end in ranges)
        one, other = np.nonzero(boxes.category[first, None] == boxes.category[second])
        rows.append(np.column_stack([first[one], second[other]]))
    if not (total := sum(map(len, rows))):
        return None
    tied = np.concatenate(rows[:: -(-total // _MOST_BOX_TIES)])
    seen = boxes[tied.ravel()]
    centres = seen.centres
    middle, top, bottom = (
        np.einsum("nji,nj->ni", survey.world_from_camera[seen.frame], survey.rays(seen.frame, pixels))
        for pixels in (np.column_stack([centres[:, 0], y]) for y in (centres[:, 1], seen.xyxy[:, 1], seen.xyxy[:, 3]))
    )
    heights_rad = np.linalg.norm(top - bottom, axis=1).reshape(-1, 2) + 1e-9
    group = np.cumsum(np.diff(tied[:, 0], prepend=-1) != 0)
    return _ties("boxes", survey, seen.frame.reshape(-1, 2), middle.reshape(-1, 2, 3), group, heights_rad)


def _ties(kind: str, survey: Survey, frames: Ints, rays: Floats, group: Ints, heights_rad: Floats | None) -> Ties:
    shift_deg = np.degrees(survey.position_sigma_m / _TYPICAL_RANGE_M)
    own_sigma_deg = _FEATURE_SIGMA_DEG if heights_rad is None else _BOX_SIGMA_DEG
    sigma_deg = float(np.hypot(np.sqrt(2) * np.hypot(survey.angle_sigma_deg, shift_deg), own_sigma_deg))
    # Parallel rays are right for anything far away. Kept, they would reward a guess that bends them until they cross.
    first, second = np.einsum("nkij,nkj->kni", survey.world_from_camera[frames], rays)
    kept = np.degrees(np.linalg.norm(first - second, axis=1)) > max(1.2 * _LEAST_PARALLAX_DEG, sigma_deg / 2)
    used, pair = np.unique(frames[kept], return_inverse=True)
    heights_rad = None if heights_rad is None else heights_rad[kept]
    return Ties(kind, used, pair.reshape(-1, 2), rays[kept], group[kept], heights_rad, sigma_deg)


def clearly_more(count: float, than: float, ratio: float) -> bool:
    """Whether one support beats another by the ratio, and by more than chance would."""
    return count >= max(ratio * than, than + 2.5 * np.sqrt(count + than), 7)
