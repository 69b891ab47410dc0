"""Candidates for assets from the cloud alone: poles, what is mounted on them, and small upright things."""

from wayside.tools.propose.proposals import identify, propose
from wayside.tools.propose.records import Pole, Proposal

__all__ = ["Pole", "Proposal", "identify", "propose"]
