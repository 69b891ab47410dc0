"""Chooses the reader for a folder."""

from pathlib import Path

from wayside.core.errors import WaysideError
from wayside.survey.folder import read_folder
from wayside.survey.manifest import Changes, read_manifest
from wayside.survey.survey import Survey


def read_survey(folder: Path, changes: Changes | None = None) -> Survey:
    """Reads any supported layout. `changes` stand in for keys of survey.toml, which is left as it is."""
    if not folder.is_dir():
        raise WaysideError(f"{folder}: no such folder. Give the folder that holds the survey.")
    return read_folder(folder, read_manifest(folder, changes))
