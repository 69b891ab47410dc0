"""Finds wrong poses, units and gaps in a survey before a long run."""

from wayside.tools.check.findings import CheckReport, Finding
from wayside.tools.check.jobs import check_survey, quick_check

__all__ = ["CheckReport", "Finding", "check_survey", "quick_check"]
