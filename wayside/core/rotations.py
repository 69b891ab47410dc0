"""The two ways that a survey gives a camera's rotation. Both return `world_from_camera` matrices (n, 3, 3)."""

import numpy as np
from scipy.spatial.transform import Rotation

from wayside.core.arrays import Floats

# A level camera that looks along +y: its right is +x and its down is -z.
_LEVEL = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])


def from_quaternions(wxyz: Floats) -> Floats:
    return Rotation.from_quat(wxyz, scalar_first=True).as_matrix()


def from_angles(heading_deg: Floats, pitch_deg: Floats | float = 0, roll_deg: Floats | float = 0) -> Floats:
    """Heading clockwise from +y, then pitch nose up, then roll right side down."""
    angles = np.column_stack(np.broadcast_arrays(-np.asarray(heading_deg, float), pitch_deg, roll_deg))
    return Rotation.from_euler("ZXY", angles, degrees=True).as_matrix() @ _LEVEL
