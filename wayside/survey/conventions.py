"""Turns rotations as other systems write them into the plain layout's."""

import numpy as np
from scipy.spatial.transform import Rotation

from wayside.core.arrays import Floats
from wayside.core.rotations import from_angles
from wayside.survey.manifest import Convention, Mount

QUARTER_TURNS_DEG = (0.0, 180.0, 90.0, -90.0)

_BODY_FROM_CAMERA = from_angles(np.zeros(1))[0]  # body axes are right, forward, up
_AXES = {"heading": "Z", "pitch": "X", "roll": "Y"}


def to_angles(world_from_camera: Floats) -> Floats:
    """Heading, pitch and roll in degrees (n, 3): the inverse of `from_angles`."""
    right, down, forward = world_from_camera.transpose(2, 1, 0)
    heading, pitch = np.arctan2(forward[0], forward[1]), np.arcsin(forward[2].clip(-1, 1))
    return np.degrees(np.column_stack([heading, pitch, np.arctan2(-right[2], -down[2])]))


def from_omega_phi_kappa(angles_deg: Floats) -> Floats:
    """Photogrammetry's angles, whose camera looks along -z with y up."""
    return Rotation.from_euler("XYZ", angles_deg, degrees=True).as_matrix() * (1, -1, -1)


def turned(world_from_camera: Floats, heading_deg: Floats | float) -> Floats:
    """Turned clockwise about the vertical."""
    return from_angles(np.atleast_1d(heading_deg)) @ _BODY_FROM_CAMERA.T @ world_from_camera


def mounted(positions: Floats, world_from_body: Floats, mount: Mount) -> tuple[Floats, Floats]:
    """The poses of a camera on a body. The boresight is a rotation in the body's axes, not three added angles."""
    if any(mount.lever_arm_m):
        positions = positions + world_from_body @ (_BODY_FROM_CAMERA.T @ mount.lever_arm_m)
    if any(mount.boresight_deg):
        world_from_body = world_from_body @ _BODY_FROM_CAMERA.T @ from_angles(*np.array(mount.boresight_deg)[:, None])
    return positions, world_from_body


def interpreted(positions: Floats, written: Floats, convention: Convention) -> tuple[Floats, Floats]:
    """Camera poses from rotations that were read as if they were in the plain layout."""
    rotations = written.transpose(0, 2, 1) if convention.world_to_camera else written
    reverse = np.array([convention.reverse_heading, convention.reverse_pitch, convention.reverse_roll])
    if reverse.any() or convention.order != Convention().order:
        angles = dict(zip(_AXES, (to_angles(rotations) * np.where(reverse, -1, 1) * (-1, 1, 1)).T, strict=True))
        names = convention.order.split()
        axes, in_order = "".join(_AXES[name] for name in names), np.column_stack([angles[name] for name in names])
        rotations = Rotation.from_euler(axes, in_order, degrees=True).as_matrix() @ _BODY_FROM_CAMERA
    if convention.heading_offset_deg:
        rotations = turned(rotations, convention.heading_offset_deg)
    return mounted(positions, rotations, convention)


def described(convention: Convention) -> list[str]:
    """How a convention departs from the plain layout's, in words."""
    turn, (heading, pitch, roll) = convention.heading_offset_deg, convention.boresight_deg
    departures = {
        "the rotations are world-to-camera": convention.world_to_camera,
        "the headings run anticlockwise": convention.reverse_heading,
        "pitch is nose down": convention.reverse_pitch,
        "roll is left side down": convention.reverse_roll,
        f"the angles apply in the order {convention.order}": convention.order != Convention().order,
        f"the headings are turned by {abs(turn):g} degrees": turn,
        f"the camera is twisted on its mount (heading {heading:g}, pitch {pitch:g}, roll {roll:g} degrees)": any(
            convention.boresight_deg
        ),
    }
    return [words for words, holds in departures.items() if holds]


def wrapped_deg(angle_deg: Floats) -> Floats:
    """Within -180 to 180."""
    return (angle_deg + 180) % 360 - 180
