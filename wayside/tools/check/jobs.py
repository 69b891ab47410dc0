"""Runs the checks: before a run, or on their own with a picture and corrections."""

from pathlib import Path
from tempfile import TemporaryDirectory

from wayside.core.errors import WaysideError
from wayside.survey.manifest import Changes, spelled_changes, write_changes
from wayside.survey.orthophoto import open_orthophoto
from wayside.survey.readers import read_survey
from wayside.survey.route import travelled_m
from wayside.survey.survey import Survey
from wayside.survey.ties import find_ties
from wayside.survey.tiles import Cloud, open_cloud
from wayside.tools.check import records
from wayside.tools.check.cloud_fit import CloudTest
from wayside.tools.check.findings import CheckReport, Finding
from wayside.tools.check.guesses import Guess
from wayside.tools.check.orientation import check_orientation
from wayside.tools.check.picture import write_picture

_ROUNDS_OF_CORRECTION = 3


def quick_check(survey: Survey, cloud: Cloud | None) -> list[str]:
    """Stops a survey that would give wrong positions, and returns warnings about one that may be run."""
    findings = examine(survey, cloud)
    for finding in findings:
        if finding.level == "stop":
            fix = " `wayside check --fix` does that." if finding.correction else ""
            raise WaysideError(f"{survey.folder}: {finding.message}{fix}")
    return [f"{survey.folder}: {finding.message}" for finding in findings if finding.level == "warning"]


def check_survey(
    folder: Path, picture: Path | None = None, *, fix: bool = False, image: str | None = None, tiles: Path | None = None
) -> CheckReport:
    """Checks a survey, and draws its cloud over `image` as `picture`.

    With `fix`, corrections go into survey.toml, but only if the survey passes with them. The cloud is tiled into
    `tiles`, or into a temporary folder.
    """
    with TemporaryDirectory(prefix="wayside-") as scratch:
        changes: Changes = {}
        for rounds_left in reversed(range(_ROUNDS_OF_CORRECTION + 1 if fix else 1)):
            survey = read_survey(folder, changes)
            cloud = open_cloud(survey, tiles or Path(scratch))
            findings = examine(survey, cloud)
            correction = next((finding.correction for finding in findings if finding.correction), None)
            if not (correction and rounds_left):
                break
            changes |= {table: changes.get(table, {}) | keys for table, keys in correction.items()}
        report = CheckReport(
            survey=survey.name, summary=_summary(survey, cloud), notes=list(survey.notes), findings=findings
        )
        if changes and not report.passed:
            fault = next(finding.message for finding in findings if finding.level == "stop")
            raise WaysideError(
                f"{folder}: nothing was changed, since with {spelled_changes(changes)} it still fails. {fault}"
            )
        if picture and cloud and survey.image_folder:
            report.picture = write_picture(survey, cloud, picture, image)
    if changes:
        write_changes(folder, changes)
        report.applied = changes
    return report


def examine(survey: Survey, cloud: Cloud | None) -> list[Finding]:
    """One finding for each check."""
    open_orthophoto(survey)  # refuses one that cannot be read or placed
    ignored = survey.manifest.ignore_checks
    units = records.check_units(survey)
    if units.level == "stop" and "units" not in ignored:
        geometry = [
            Finding(check=check, level="untested", message="Mend the units first.") for check in ("heading", "cloud")
        ]
    else:
        geometry = _check_geometry(survey, cloud)
    findings = [
        records.check_images(survey),
        records.check_duplicates(survey),
        records.check_gaps(survey),
        units,
        *geometry,
    ]
    for finding in findings:
        if finding.check in ignored:
            finding.level, finding.message, finding.correction = "untested", "Ignored, as survey.toml asks.", {}
        elif finding.correction:
            finding.message += f" In survey.toml, set {spelled_changes(finding.correction)}."
    return findings


def _check_geometry(survey: Survey, cloud: Cloud | None) -> list[Finding]:
    ties = find_ties(survey)
    heading, rivals = check_orientation(survey, ties)
    if cloud is None:
        return [_explained(heading, rivals, survey), Finding(check="cloud", level="untested", message="There is none.")]
    test = CloudTest(survey, cloud, ties)
    if heading.level == "stop" and "heading" not in survey.manifest.ignore_checks:
        # The cloud tells a turn from its mirror image, which rays along a straight road cannot.
        settled = test.best_guess(rivals)
        waiting = Finding(check="cloud", level="untested", message="Mend the poses first.")
        return [_explained(heading, [settled] if settled else rivals, survey), waiting]
    return [_explained(heading, rivals, survey), _explained(*test.check(may_swap_poses=heading.level != "ok"), survey)]


def _explained(finding: Finding, guesses: list[Guess], survey: Survey) -> Finding:
    """Names the fault. A correction is offered only where one guess is simpler or better than the rest."""
    if not guesses:
        return finding.model_copy(update={"message": finding.message.removesuffix(".") + "."})
    best, *others = guesses
    if equal := [guess for guess in others if len(guess.faults()) <= len(best.faults())]:
        either = " or ".join(
            f"{' and '.join(guess.faults())} (set {spelled_changes(guess.changes(survey))})" for guess in (best, *equal)
        )
        message = f"Either {either}: this drive cannot tell which. {finding.message}."
        return finding.model_copy(update={"message": message})
    fault = " and ".join(best.faults())
    message = f"{fault[0].upper()}{fault[1:]}. {finding.message}."
    return finding.model_copy(update={"message": message, "correction": best.changes(survey)})


def _summary(survey: Survey, cloud: Cloud | None) -> str:
    frames = records.route(survey)
    parts = [
        f"{len(survey):,} frames at {len(frames):,} stations over {travelled_m(survey.positions[frames])[-1]:,.0f} m"
    ]
    parts += [f"{len(survey.detections):,} boxes"] if survey.detections is not None else []
    parts += [f"{len(cloud):,} points"] if cloud else []
    return ", ".join([*parts, f"in {survey.crs.own or 'a local frame'}"])
