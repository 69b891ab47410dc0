"""The inspector's loop: read the question into tool calls, run them, and read again until it is answered."""

from functools import lru_cache
from typing import Any, Literal, TypedDict

from langgraph.config import get_stream_writer
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from wayside.agents.inspector.calls import Call
from wayside.agents.inspector.desk import Desk
from wayside.agents.inspector.language.reader import Reader
from wayside.agents.inspector.toolbox import checked, remembered, run_tool
from wayside.core.errors import WaysideError
from wayside.inventory.query import Result, Selection, Unanswerable
from wayside.inventory.scene import Scene

MOST_ROUNDS = 8  # of a served model, for one question
MOST_CALLS = 8  # in one round
REMEMBERED_QUESTIONS = 6
RECURSION_LIMIT = MOST_ROUNDS * (MOST_CALLS + 1) + 5
NO_ANSWER = "I could not answer that from the inventory."


class State(TypedDict, total=False):
    """Plain JSON values only. Results are streamed, not stored: they may list every asset of a city."""

    question: str
    who: str | None
    earlier: str  # the last question that was understood
    subjects: list[dict[str, Any] | None]  # the selection behind each result of the conversation
    transcript: list[list[str]]  # questions and answers, as shown
    messages: list[dict[str, Any]]  # what a served model has seen
    calls: list[Call]
    rounds: int
    shown: list[int] | None  # the results that answer the question, or None for all of this turn's
    declined: str
    finished: bool


class Loop:
    def __init__(self, desk: Desk, text_model: str | None) -> None:
        self._desk = desk
        self.reader_for = lru_cache(1)(lambda scene: Reader(scene, text_model))
        self._planner = None
        if desk.settings.vlm_url:
            from wayside.agents.inspector.served import ServedPlanner

            self._planner = ServedPlanner(desk.settings)

    def graph(self) -> StateGraph[State]:
        graph = StateGraph(State).add_node(self.read).add_node(self.act).add_edge(START, "read")
        return graph.add_conditional_edges("read", _next).add_conditional_edges("act", _next)

    def read(self, state: State) -> State:
        scene = self._desk.scene
        if not self._planner:
            return self._read_locally(state, scene)
        if state["rounds"] == MOST_ROUNDS:
            return State(finished=True, declined=NO_ANSWER)
        messages = state.get("messages", [])
        if not state["rounds"]:
            starts = [index for index, message in enumerate(messages) if message["role"] == "user"]
            messages = [
                *messages[min(starts[-REMEMBERED_QUESTIONS:], default=0) :],
                {"role": "user", "content": state["question"]},
            ]
        message, calls = self._planner.next_calls(scene, messages)
        if not calls or len(calls) > MOST_CALLS:
            return State(
                messages=messages,
                finished=True,
                declined=NO_ANSWER if calls else "",
                shown=[len(state.get("subjects", []))],
            )
        if _asked(message) == next((_asked(each) for each in reversed(messages) if each["role"] != "tool"), None):
            return State(messages=messages, finished=True, declined=NO_ANSWER)  # it has begun to go round in circles
        return State(messages=[*messages, message], calls=calls, rounds=state["rounds"] + 1)

    def _read_locally(self, state: State, scene: Scene) -> State:
        last = next((subject for subject in reversed(state.get("subjects", [])) if subject is not None), None)
        subject = None if last is None else Selection.model_validate(last)
        try:
            reading = self.reader_for(scene).read(state["question"], subject, state.get("earlier", ""))
        except Unanswerable as error:
            return State(finished=True, declined=str(error))
        if reading.guesses:
            get_stream_writer()(f"I took {' and '.join(reading.guesses)}.")
        return State(calls=reading.calls[:MOST_CALLS], earlier=reading.question, finished=True)

    def act(self, state: State) -> State:
        """Runs one call, since resuming after a confirmation runs the whole node again."""
        call, *waiting = state["calls"]
        update, subjects = State(calls=waiting), state.get("subjects", [])
        outcome: Result | str
        try:
            if call["tool"] == "finish":
                numbers = call["arguments"].get("results") if isinstance(call["arguments"], dict) else None
                outcome = Result(text="Shown to the person.")
                update |= State(
                    finished=True, shown=[n for n in numbers if isinstance(n, int)] if isinstance(numbers, list) else []
                )
            else:
                outcome = run_tool(
                    self._desk.for_person(state["who"]),
                    call["tool"],
                    checked(call["tool"], call["arguments"], subjects),
                    interrupt,
                )
                update["subjects"] = [*subjects, remembered(outcome)]
                get_stream_writer()((len(subjects) + 1, outcome))
        except WaysideError as error:
            outcome = str(error)
            if not self._planner:
                update |= State(calls=[], declined=outcome)
        if self._planner:
            from wayside.agents.inspector.served import tool_message

            update["messages"] = [*state["messages"], tool_message(call, len(subjects) + 1, outcome)]
        return update


def _asked(message: dict[str, Any]) -> list[object]:
    return [each["function"] for each in message.get("tool_calls", [])]


def _next(state: State) -> Literal["act", "read", "__end__"]:
    return "act" if state["calls"] else "__end__" if state["finished"] else "read"
