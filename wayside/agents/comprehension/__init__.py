"""The comprehension agent: an asset's attributes and condition."""

from wayside.agents.comprehension.agent import Comprehension, Diagnosis, Subject, diagnose

__all__ = ["Comprehension", "Diagnosis", "Subject", "diagnose"]
