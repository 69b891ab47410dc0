"""Chooses the reader for a folder."""

from pathlib import Path

from wayside.core.errors import WaysideError
from wayside.survey.folder import read_folder
from wayside.survey.survey import Survey


def read_survey(folder: Path) -> Survey:
    if not folder.is_dir():
        raise WaysideError(f"{folder}: no such folder. Give the folder that holds the survey.")
    return read_folder(folder)
