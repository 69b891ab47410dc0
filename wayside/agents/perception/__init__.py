"""The perception agent: what is there, and where."""

from wayside.agents.perception.drive import detect, detection_inputs, match_drive, matching_inputs, models
from wayside.agents.perception.locating import locate
from wayside.agents.perception.second_look import look_again

__all__ = ["detect", "detection_inputs", "locate", "look_again", "match_drive", "matching_inputs", "models"]
