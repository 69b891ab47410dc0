"""The batch job: a checkpointed graph that routes tiles through the agents."""

import dataclasses
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langsmith import tracing_context
from pydantic import BaseModel

from wayside.agents import perception, references, verification
from wayside.agents.comprehension.difference import trusted_categories
from wayside.agents.decision import decide
from wayside.agents.job import Job
from wayside.agents.updating import record_survey
from wayside.agents.workers import Work, Workers, open_workers
from wayside.agents.workspace import Piece, StoredAssets, Workspace, step_key
from wayside.core.errors import WaysideError
from wayside.core.progress import note, track
from wayside.core.settings import Settings, Stage
from wayside.inventory.outputs import write_outputs
from wayside.inventory.store import Inventory, knowledge_base_for
from wayside.tools.check import quick_check

MOST_NAMED_FRAMES = 5


class State(BaseModel):
    steps: list[str] = []  # keys of the finished steps, whose results are in the workspace
    tiles: list[str] = []  # those that the next agent works on
    round: int = 0


def run(
    survey: str | Path,
    out: str | Path,
    settings: Settings | None = None,
    *,
    until: Stage | None = None,
    replace: bool = False,
    ray_address: str | None = None,
) -> Inventory:
    """Inventories a survey into the folder `out`. Repeated, it resumes, and redoes only what a change affects."""
    settings = settings or Settings()
    settings = dataclasses.replace(settings, kb=knowledge_base_for(Path(out), settings.kb))
    job = Job(Path(survey).resolve(), Path(out).resolve(), settings)
    notes = list(job.survey.notes)
    stored = Inventory(job.out).surveys() if Inventory.exists(job.out) else []
    if any(entry.fingerprint == job.fingerprint.whole for entry in stored[:-1]):
        note(f"{job.folder} is in the inventory already, before a later survey. Nothing was changed.")
        return Inventory(job.out)
    with _sole_run(job), ExitStack() as stack:
        workspace = stack.enter_context(closing(Workspace(job.work / "pieces.db")))
        checking_key = step_key("check", version("wayside"), job.fingerprint.whole)
        if not workspace.units(checking_key):
            workspace.save_all(checking_key, [("survey", Piece(warnings=quick_check(job.survey, job.cloud)))])
        notes += workspace.latest([checking_key], "survey").warnings
        for message in notes:
            note(message)
        workers = stack.enter_context(open_workers(job, ray_address))
        checkpoints = stack.enter_context(closing(sqlite3.connect(job.work / "graph.db", check_same_thread=False)))
        agents = Agents(job, workspace, workers, until=until, replace=replace, notes=notes)
        # With no modules allowed, reading a checkpoint builds plain data only and can run no code.
        saver = SqliteSaver(checkpoints, serde=JsonPlusSerializer(allowed_msgpack_modules=None))
        graph = build_graph(agents).compile(checkpointer=saver)
        config: RunnableConfig = {"configurable": {"thread_id": agents.thread}, "recursion_limit": 20}
        # LangGraph would otherwise send traces out whenever LANGSMITH_TRACING is set for some other program.
        with tracing_context(enabled=False):
            start: Any = None if graph.get_state(config).next else State().model_dump()
            state = graph.invoke(start, config, durability="sync")
        # Checkpoints go first: none may outlive the pieces that it names.
        for thread in {saved.config["configurable"]["thread_id"] for saved in saver.list(None)}:
            saver.delete_thread(thread)
        workspace.keep_only([checking_key, agents.detection_key, *state["steps"]])
    return Inventory(job.out)


@contextmanager
def _sole_run(job: Job) -> Iterator[None]:
    job.work.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(job.work / "run.lock", timeout=0):
            yield
    except Timeout:
        raise WaysideError(f"{job.out}: another run is working here. Wait for it, or give another --out.") from None
    except sqlite3.OperationalError as error:
        raise WaysideError(f"{job.out}: {error}. Mend that and repeat the command; finished work is kept.") from error


def build_graph(agents: "Agents") -> StateGraph[State]:
    graph = StateGraph(State)
    for node in ("perception", "comprehension", "verification", "comparison", "inventory", "decision"):
        graph.add_node(node, getattr(agents, node))
    graph.add_edge(START, "perception")
    graph.add_edge("perception", "comprehension")
    graph.add_edge("comprehension", "verification")
    graph.add_conditional_edges("verification", lambda state: "perception" if state.tiles else "comparison")
    graph.add_edge("comparison", "inventory")
    graph.add_edge("inventory", "decision")
    graph.add_edge("decision", END)
    return graph


class Agents:
    """The graph's nodes. Each names its step by what it depends on, and works on the units that lack a result."""

    def __init__(
        self, job: Job, workspace: Workspace, workers: Workers, *, until: Stage | None, replace: bool, notes: list[str]
    ) -> None:
        self.job, self.workspace, self.workers = job, workspace, workers
        self.replace, self.notes = replace, notes
        self.detection_key = step_key("detect", version("wayside"), perception.detection_inputs(job))
        self.matching_key = step_key("match", self.detection_key, perception.matching_inputs(job))
        self.locating_key = step_key(
            "locate", self.matching_key, job.settings.model("embedder"), job.settings.segmenter_model
        )
        self.describer = job.comprehension.fingerprint
        # Stopping early must not take the attributes from a survey that has them already.
        described = workspace.units(step_key("describe", self.locating_key, self.describer))
        self.describes = until is not Stage.PERCEPTION or bool(described)
        self.compared = sorted(trusted_categories(job.settings, job.schema)) if self.describes else []
        self.thread = step_key("run", self.locating_key, self.describer, self.describes, self.compared, replace)

    def perception(self, state: State) -> dict[str, Any]:
        if state.round:
            return self._step(state, "look", "Looking again", perception.look_again)
        frames = [str(frame) for frame in range(len(self.job.survey))] if self.job.detects else []
        self._work(self.detection_key, "Detecting", perception.detect, frames, [])
        if not self.workspace.units(self.matching_key):
            found = [self.workspace.latest([self.detection_key], frame) for frame in frames]
            self.workspace.save_all(self.matching_key, perception.match_drive(self.job, found))
        tiles = self.workspace.units(self.matching_key)
        self._work(self.locating_key, "Locating", perception.locate, tiles, [self.matching_key])
        return {"steps": [self.matching_key, self.locating_key], "tiles": tiles}

    def comprehension(self, state: State) -> dict[str, Any]:
        return self._step(state, "describe", "Describing", describe, self.describer) if self.describes else {}

    def verification(self, state: State) -> dict[str, Any]:
        work = verification.Verify(state.round, asks_models=self.describes)
        update = self._step(state, "verify", "Verifying", work)
        waiting = self.workspace.waiting(update["steps"][-1])
        return update | {"tiles": waiting, "round": state.round + 1}

    def comparison(self, state: State) -> dict[str, Any]:
        job, workspace = self.job, self.workspace
        earlier = Inventory(job.out).surveys() if self.compared and Inventory.exists(job.out) else []
        if earlier and earlier[-1].kind == "survey":
            earlier = earlier[:-1] if self.replace or earlier[-1].fingerprint == job.fingerprint.whole else earlier
        if not earlier:
            return {}
        key = step_key("refer", state.steps[-1], self.compared, [entry.results_digest for entry in earlier])
        tiles = workspace.units(self.matching_key)
        if not workspace.units(key):
            assets = StoredAssets(workspace, state.steps, tiles)
            found = references.find_references(Inventory(job.out), len(earlier), assets, self.compared)
            pieces = ((tile, references.with_references(workspace.latest(state.steps, tile), found)) for tile in tiles)
            workspace.save_all(key, pieces)
        work = partial(references.compare_with_references, set(self.compared))
        return self._step(State(steps=[*state.steps, key], tiles=tiles), "compare", "Comparing", work)

    def inventory(self, state: State) -> dict[str, Any]:
        job, workspace = self.job, self.workspace
        assets = StoredAssets(workspace, state.steps, workspace.units(self.matching_key))
        skipped = StoredAssets(workspace, [self.detection_key], workspace.units(self.detection_key)).skipped
        models = perception.models(job)
        if self.describes and assets.pictured:
            # Findings are compared only between surveys read with the same models and the same teaching.
            models |= job.comprehension.models | {"teaching": self.describer[:12]}
        notes = self.notes + _skipped_notes(skipped | assets.skipped, len(job.survey))
        inventory = record_survey(
            job.out, job.survey, job.fingerprint.whole, assets, job.cloud, job.schema, models, notes, self.replace
        )
        for message in inventory.surveys()[-1].notes:
            if message not in self.notes:
                note(message)
        return {}

    def decision(self, state: State) -> dict[str, Any]:
        inventory = Inventory(self.job.out)
        decide(inventory, self.job.settings)
        write_outputs(inventory)
        return {}

    def _step(self, state: State, name: str, title: str, work: Work, *inputs: object) -> dict[str, Any]:
        key = step_key(name, state.steps[-1], *inputs)
        self._work(key, title, work, state.tiles, state.steps)
        return {"steps": [*state.steps, key]}

    def _work(self, key: str, title: str, work: Work, units: Iterable[str], earlier: list[str]) -> None:
        done = set(self.workspace.units(key))
        if todo := [unit for unit in units if unit not in done]:
            given = ((unit, self.workspace.latest(earlier, unit)) for unit in todo)
            for unit, piece in track(self.workers(work, given), title, len(todo)):
                self.workspace.save_all(key, [(unit, piece)])


def describe(job: Job, tile: str, piece: Piece) -> Piece:
    """Hands the comprehension agent the assets that are new to it, or that verification has asked about."""
    assets = {asset.id: asset for asset in piece.assets}
    fresh = [asset for asset in piece.assets if not asset.attributes]
    queried = [asset for asset in piece.assets if asset.attributes and asset.waiting]
    for group, thorough in ((fresh, False), (queried, True)):
        if group:
            assets |= {asset.id: asset for asset in job.comprehension.describe(group, job.out, thorough=thorough)}
    return piece.model_copy(update={"assets": list(assets.values())})


def _skipped_notes(skipped: dict[str, str], frame_count: int) -> list[str]:
    causes = [skipped[name] for name in sorted(skipped)]
    return [f"Skipped {len(causes)} of {frame_count} frames.", *causes[:MOST_NAMED_FRAMES]] if causes else []
