"""The verification agent: whether to believe an asset, and what to ask for when in doubt."""

from wayside.agents.verification.agent import Verify

__all__ = ["Verify"]
