"""Finds the last survey again, for exports that need its images or points."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from wayside.core.errors import WaysideError
from wayside.core.records import Asset
from wayside.inventory.entries import SurveyEntry
from wayside.inventory.store import Inventory
from wayside.survey.fingerprint import fingerprint
from wayside.survey.readers import read_survey
from wayside.survey.survey import Survey


def last_drive(inventory: Inventory) -> SurveyEntry:
    drives = [entry for entry in inventory.surveys() if entry.kind == "survey"]
    if not drives:
        raise WaysideError(f"{inventory.folder}: holds only a register, with no boxes or points. Run a survey first.")
    return drives[-1]


def found_by_last_drive(inventory: Inventory, ids: Sequence[str], *, boxes: bool) -> Iterator[Asset]:
    number = last_drive(inventory).number
    return (state.current for state in inventory.states(ids, boxes=boxes) if state.seen_in == number)


def reopen_survey(inventory: Inventory, folder: Path | None) -> Survey:
    entry = last_drive(inventory)
    folder = folder or Path(entry.folder)
    if not folder.is_dir():
        raise WaysideError(f"{folder}: the survey is not there. Give its folder with --survey.")
    survey = read_survey(folder)
    if fingerprint(survey).whole != entry.fingerprint:
        raise WaysideError(f"{folder}: is not the survey that was run last. Give that one with --survey.")
    return survey
