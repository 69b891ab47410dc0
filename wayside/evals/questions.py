"""Scores the inspector's answers, by kind of question."""

import json
import math
import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from pydantic import BaseModel, ValidationError

from wayside.agents.inspector import Answer, Inspector
from wayside.agents.inspector.calls import call
from wayside.core.errors import WaysideError
from wayside.core.files import replacing
from wayside.core.progress import track
from wayside.core.settings import Settings
from wayside.inventory.query import Value
from wayside.inventory.query_engine import run_query
from wayside.inventory.scene import load_scene
from wayside.inventory.store import Inventory
from wayside.simulation.questions import Question, generate_questions, with_typo
from wayside.simulation.questions_register import made_up_inventory

TOLERANCE = 0.011  # of a length in metres, or a percentage
Outcome = Literal["right", "declined", "wrong"]


class Score(BaseModel):
    questions: int = 0
    right: int = 0
    declined: int = 0
    wrong: int = 0


class Miss(BaseModel):
    outcome: Outcome
    expected: Question
    answer: str


class QuestionReport(BaseModel):
    scores: dict[str, Score]
    misses: list[Miss]

    def text(self) -> str:
        lines = [
            f"{miss.outcome}: {miss.expected.question}\n    {' '.join(miss.answer.split())[:240]}"
            for miss in self.misses
        ]
        lines.append(f"{'':16}questions   right declined   wrong")
        for name, score in self.scores.items():
            shares = "".join(f"{part / score.questions:8.1%}" for part in (score.right, score.declined, score.wrong))
            lines.append(f"{name:16}{score.questions:9} {shares}")
        return "\n".join(lines)


def evaluate_questions(
    folder: Path | None = None,
    settings: Settings | None = None,
    *,
    file: Path | None = None,
    count: int = 200,
    seed: int = 0,
    typos: bool = False,
    guess: bool = True,
) -> QuestionReport:
    """Asks the questions in `file`, or generated ones, of the inventory in `folder`, or of a made-up one."""
    if file and not folder:
        raise WaysideError(f"{file}: its answers belong to some inventory. Give that inventory's folder too.")
    with _inventory(folder) as place:
        inspector = Inspector(place, settings, guess=guess)
        questions = read_questions(file) if file else generate_questions(inspector.desk.scene, count, seed)
        if not questions:
            raise WaysideError(f"{file or place}: gives no questions. Give one that is not empty.")
        scores, misses, chance = {"all": Score()}, [], random.Random(seed)
        for number, question in enumerate(track(questions, "Asking")):
            if typos:
                question.question = with_typo(question.question, chance)
            answer = [inspector.ask(text, str(number)) for text in (*question.after, question.question)][-1]
            outcome = judge(question, answer)
            hops = "multi-hop" if question.hops > 1 else "single-hop"
            for name in dict.fromkeys(["all", question.kind, hops, *["counting"] * question.counting]):
                score = scores.setdefault(name, Score())
                score.questions += 1
                setattr(score, outcome, getattr(score, outcome) + 1)
            if outcome != "right":
                misses.append(Miss(outcome=outcome, expected=question, answer=answer.answer))
    return QuestionReport(scores=dict(sorted(scores.items())), misses=misses)


def judge(question: Question, answer: Answer) -> Outcome:
    if answer.declined:
        return "right" if question.declined else "declined"
    same_assets = question.asset_ids is None or set(question.asset_ids) == set(answer.asset_ids)
    same_value = question.value is None or _same(question.value, answer.value)
    return "right" if same_assets and same_value and not question.declined else "wrong"


def _same(expected: Value, given: Value) -> bool:
    if isinstance(expected, bool) or isinstance(given, bool):
        return expected is given
    if isinstance(expected, int | float) and isinstance(given, int | float):
        return math.isclose(expected, given, abs_tol=TOLERANCE)
    return str(expected).casefold() == str(given).casefold()


def read_questions(path: Path) -> list[Question]:
    questions = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").split("\n"), 1):
        if not line.strip():
            continue
        try:
            question = Question.model_validate_json(line)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = " ".join([*map(str, fault["loc"]), fault["msg"]])
            raise WaysideError(f"{path}: line {number} is not a question ({cause}). Correct it.") from error
        if question.value is None and question.asset_ids is None and not question.declined:
            raise WaysideError(f"{path}: line {number} expects nothing. Give value, asset_ids or declined.")
        questions.append(question)
    return questions


def write_tuning_data(folder: Path | None, out: Path, count: int = 200, seed: int = 0) -> int:
    """One chat a line: the question, the tool call that answers it, and the tool's reply. Returns how many."""
    from wayside.agents.inspector.served import assistant_message, system_message, tool_message

    with _inventory(folder) as place:
        scene = load_scene(Inventory(place))
    chats, system = [], system_message(scene)
    for question in generate_questions(scene, count, seed):
        assert question.query
        asking, ending = call("query", query=question.query), call("finish", results=[1])
        asking["id"], ending["id"] = "call-1", "call-2"
        messages = [
            system,
            {"role": "user", "content": question.question},
            assistant_message([asking]),
            tool_message(asking, 1, run_query(scene, question.query)),
            assistant_message([ending]),
        ]
        chats.append(json.dumps({"kind": question.kind, "hops": question.hops, "messages": messages}) + "\n")
    with replacing(out) as draft:
        draft.write_text("".join(chats), encoding="utf-8")
    return len(chats)


@contextmanager
def _inventory(folder: Path | None) -> Iterator[Path]:
    with TemporaryDirectory() as scratch:
        yield folder or made_up_inventory(Path(scratch)).folder
