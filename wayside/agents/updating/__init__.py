"""Brings a survey's results into the inventory: lasting ids, history, and what has changed."""

from wayside.agents.updating.record import record_survey

__all__ = ["record_survey"]
