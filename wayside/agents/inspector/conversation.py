"""The inspector as people use it: questions in, answers out, in conversations that can be saved."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from langsmith import tracing_context
from pydantic import BaseModel

from wayside.agents.inspector.desk import Desk
from wayside.agents.inspector.graph import NO_ANSWER, RECURSION_LIMIT, Loop, State
from wayside.core.errors import WaysideError
from wayside.core.settings import Settings
from wayside.inventory.query import Result, Value

MOST_CHARACTERS = 500
SAVED_CONVERSATIONS = "conversations-1.db"  # the number is the format's version
YES, NO = ("y", "yes"), ("n", "no")


class Answer(BaseModel):
    answer: str  # how the question was read, then what was found
    value: Value = None
    asset_ids: list[str] = []
    declined: bool = False
    awaits_confirmation: bool = False  # the next message, "yes" or anything else, settles a correction


class Inspector:
    def __init__(
        self,
        folder: Path,
        settings: Settings | None = None,
        *,
        who: str | None = None,
        saved: bool = False,
        guess: bool = True,
    ) -> None:
        """With `saved`, conversations are kept in the folder. Without `guess`, no text model is ever loaded."""
        settings = settings or Settings()
        self.desk = Desk(folder, settings, who)
        self._loop = Loop(self.desk, settings.model("text_embedder") if guess else None)
        self._file = os.fspath(folder / SAVED_CONVERSATIONS) if saved else ":memory:"
        # An empty allow-list: a saved conversation cannot name classes to be built.
        serializer = JsonPlusSerializer(allowed_msgpack_modules=None)
        try:
            self._saver = SqliteSaver(sqlite3.connect(self._file, check_same_thread=False), serde=serializer)
            self._saver.setup()
        except sqlite3.Error as error:
            raise WaysideError(f"{self._file}: cannot hold conversations ({error}). Move it away.") from error
        self._graph = self._loop.graph().compile(self._saver)

    def load(self) -> None:
        """Does ahead of the first question what it would otherwise wait for."""
        self._loop.reader_for(self.desk.scene)
        _ = self.desk.work_orders

    def conversations(self) -> list[str]:
        """Saved ones, the latest last."""
        with self._saver.cursor(transaction=False) as cursor:
            return [
                name
                for (name,) in cursor.execute(
                    "SELECT thread_id FROM checkpoints GROUP BY 1 ORDER BY max(checkpoint_id)"
                )
            ]

    def transcript(self, conversation: str) -> list[list[str]]:
        return self._graph.get_state(_config(conversation)).values.get("transcript", [])

    def forget(self, conversation: str) -> None:
        self._saver.delete_thread(conversation)

    def ask(
        self,
        question: str,
        conversation: str = "main",
        progress: Callable[[str], None] = lambda step: None,
        who: str | None = None,
    ) -> Answer:
        """`progress` is told of each step as it is done."""
        if len(question) > MOST_CHARACTERS:
            return Answer(
                answer=f"That is too long for one question. Keep to {MOST_CHARACTERS} characters.", declined=True
            )
        config, reply = _config(conversation), question.strip(" .!").casefold()
        with tracing_context(enabled=False):  # whatever the environment says, nothing goes to a tracing service
            answer = None
            if self._graph.get_state(config).interrupts:
                answer = self._run(Command(resume=reply in YES), config, progress)
                if answer.awaits_confirmation and reply not in YES + NO:
                    return answer
            if answer is None or reply not in YES + NO:
                start = State(question=question, who=who, calls=[], rounds=0, shown=None, declined="", finished=False)
                answer = self._run(start, config, progress)
            if not answer.awaits_confirmation:
                self._graph.update_state(
                    config, State(transcript=[*self.transcript(conversation), [question, answer.answer]])
                )
        return answer

    def _run(self, start: Any, config: Any, progress: Callable[[str], None]) -> Answer:
        results: dict[int, Result] = {}
        lines = []
        events: Iterator[Any] = self._graph.stream(start, config, stream_mode="custom", durability="exit")
        for event in events:
            if isinstance(event, str):
                lines.append(event)
            else:
                results[event[0]] = event[1]
                progress(event[1].reading)
        state = self._graph.get_state(config)
        if state.interrupts:
            return Answer(answer=f"Shall I {state.interrupts[0].value}? (yes or no)", awaits_confirmation=True)
        chosen = state.values["shown"]
        shown = [results[number] for number in (results if chosen is None else chosen) if number in results]
        lines += [f"Read as: {result.reading}.\n{result.text}" for result in shown]
        if state.values["declined"] or not shown:
            return Answer(answer="\n".join([*lines, state.values["declined"] or NO_ANSWER]), declined=True)
        # In "which is nearest, and how far is it?" the last part that gives a value speaks for the whole.
        main = next((result for result in reversed(shown) if result.value is not None), shown[-1])
        return Answer(answer="\n".join(lines), value=main.value, asset_ids=main.asset_ids)


def ask(folder: Path, question: str, settings: Settings | None = None) -> Answer:
    """Answers one question about the inventory in `folder`."""
    return Inspector(Path(folder), settings).ask(question)


def _config(conversation: str) -> Any:
    return {"configurable": {"thread_id": conversation}, "recursion_limit": RECURSION_LIMIT}
