"""Decides what to do about each finding, and how soon."""

from wayside.agents.decision.orders import decide

__all__ = ["decide"]
