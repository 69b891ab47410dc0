"""Chooses the reader for a folder."""

from pathlib import Path

from wayside.core.errors import WaysideError
from wayside.survey.folder import read_folder
from wayside.survey.manifest import Changes, read_manifest
from wayside.survey.survey import Survey
from wayside.survey.whu import is_whu, read_whu, whu_cities


def read_survey(folder: Path, changes: Changes | None = None) -> Survey:
    """Reads any supported layout. `changes` stand in for keys of survey.toml, which is left as it is."""
    if not folder.is_dir():
        raise WaysideError(f"{folder}: no such folder. Give the folder that holds the survey.")
    manifest = read_manifest(folder, changes)
    if is_whu(folder):
        return read_whu(folder, manifest)
    if cities := whu_cities(folder):
        raise WaysideError(f"{folder}: holds several surveys. Give one city, such as {cities[0]}.")
    return read_folder(folder, manifest)
