"""Counts false changes on a real street, by running its odd and its even stations as two surveys."""

import shutil
from collections import Counter
from pathlib import Path

from wayside.agents.orchestrator import run
from wayside.core.errors import WaysideError
from wayside.core.records import Change, Status
from wayside.core.settings import Settings
from wayside.core.tables import read_table
from wayside.evals.reporting import Report, Row, ratio
from wayside.survey.readers import read_survey

FALSE_CHANGES = (Change.MISSING, Change.MOVED, Change.CHANGED)


def evaluate_stability(survey_folder: Path, out: Path, settings: Settings) -> Report:
    """Repeated, it resumes."""
    for half in alternate_stations(survey_folder, out):
        inventory = run(half, out / "inventory", settings)
    table = inventory.table()
    found = table[table["status"] != Status.REJECTED]
    counts = Counter(found["change"])
    known, false = len(found) - counts[Change.NEW], sum(counts[change] for change in FALSE_CHANGES)
    rows: dict[str, Row] = {change.value: {"assets": counts[change]} for change in Change}
    rows["falsely missing, moved or changed"] = {"assets": false, "share": ratio(false, known)}
    reasons = inventory.change_reasons()
    details = {"false": {each: reasons.get(each, []) for each in found.loc[found["change"].isin(FALSE_CHANGES), "id"]}}
    note = f"The share is of the {known} assets that the first half found."
    return Report(f"Alternate stations of {survey_folder.name}", rows, details, [note])


def alternate_stations(folder: Path, out: Path) -> list[Path]:
    """Two survey folders in `out`, which link to the images and clouds of `folder`."""
    survey, halves = read_survey(folder), [out / "even", out / "odd"]
    if not (folder / "survey.toml").is_file() or not (folder / "poses.csv").is_file():
        raise WaysideError(f"{folder}: has no survey.toml and poses.csv to split. Give a plain survey folder.")
    parity = dict(zip(survey.images, survey.station % 2, strict=True))
    for number, half in enumerate(halves):
        half.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / "survey.toml", half / "survey.toml")
        for name in ("images", "clouds"):
            if (folder / name).is_dir() and not (half / name).exists():
                (half / name).symlink_to((folder / name).resolve())
        for name in ("poses.csv", "detections.csv"):
            if (folder / name).is_file():
                table = read_table(folder / name, ["image"])
                table[table["image"].map(parity) == number].to_csv(half / name, index=False)
    return halves
