"""Answers a person's questions by computing them from the inventory."""

from wayside.agents.inspector.conversation import Answer, Inspector, ask

__all__ = ["Answer", "Inspector", "ask"]
