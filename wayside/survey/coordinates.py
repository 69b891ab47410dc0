"""A survey's own coordinate system, and the metric one that the work is done in."""

from pydantic import BaseModel, ConfigDict

from wayside.core.arrays import Floats


class CoordinateSystem(BaseModel):
    """Both are None for a local frame. They differ when the survey's own is in degrees or feet."""

    model_config = ConfigDict(frozen=True)

    own: str | None = None
    metric: str | None = None

    def to_metric(self, xyz: Floats) -> Floats:
        return xyz

    def to_own(self, xyz: Floats) -> Floats:
        return xyz
