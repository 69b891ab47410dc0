"""What the checks report."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, computed_field

from wayside.survey.manifest import Changes, CheckName


class Finding(BaseModel):
    check: CheckName
    level: Literal["ok", "untested", "warning", "stop"]
    message: str
    correction: Changes = {}  # the keys of survey.toml that mend it, where the data shows them


class CheckReport(BaseModel):
    survey: str
    summary: str
    notes: list[str]  # what the reader assumed or skipped
    findings: list[Finding]
    applied: Changes = {}  # written to survey.toml; the findings are of the survey as corrected
    picture: Path | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return all(finding.level != "stop" for finding in self.findings)
