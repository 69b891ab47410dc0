"""`wayside ask`, `chat`, `mcp` and `eval questions`."""

import datetime
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from wayside.cli.app import (
    AdapterOption,
    InventoryArgument,
    JsonOption,
    KbOption,
    ProfileOption,
    VlmModelOption,
    VlmOption,
    app,
    eval_app,
)
from wayside.core.settings import Profile, Settings

WhoOption = Annotated[
    str | None, typer.Option("--who", metavar="NAME", help="Stored with corrections. By default your login name.")
]


def _show(text: str) -> None:
    """A register's text must not steer the terminal."""
    print("".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text), flush=True)


@app.command("ask")
def ask_command(
    folder: InventoryArgument,
    question: Annotated[str, typer.Argument(metavar="QUESTION")],
    as_json: JsonOption = False,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm the correction that the question asks for.")] = False,
    who: WhoOption = None,
    kb: KbOption = None,
    profile: ProfileOption = Profile.LITE,
    vlm: VlmOption = None,
    vlm_model: VlmModelOption = None,
    adapter: AdapterOption = None,
) -> None:
    """Answer one question about an inventory."""
    from wayside.agents.inspector import Inspector

    inspector = Inspector(folder, Settings(profile, kb, vlm, vlm_model, adapter), who=who)
    answer = inspector.ask(question)
    if answer.awaits_confirmation and yes:
        answer = inspector.ask("yes")
    if answer.awaits_confirmation:
        answer.answer += " Nothing was changed: repeat the command with --yes."
    if as_json:
        print(answer.model_dump_json(include={"answer", "value", "asset_ids"}))
    else:
        _show(answer.answer)


@app.command("chat")
def chat_command(
    folder: InventoryArgument,
    conversation: Annotated[str | None, typer.Option(metavar="NAME", help="Start or go on with this one.")] = None,
    resume: Annotated[bool, typer.Option("--continue", help="Go on with the latest conversation.")] = False,
    list_saved: Annotated[bool, typer.Option("--list", help="List the saved conversations.")] = False,
    who: WhoOption = None,
    kb: KbOption = None,
    profile: ProfileOption = Profile.LITE,
    vlm: VlmOption = None,
    vlm_model: VlmModelOption = None,
    adapter: AdapterOption = None,
) -> None:
    """Talk with an inventory. Conversations are saved in its folder."""
    from prompt_toolkit import PromptSession
    from prompt_toolkit.history import InMemoryHistory

    from wayside.agents.inspector import Inspector
    from wayside.core.errors import WaysideError
    from wayside.core.progress import note

    inspector = Inspector(folder, Settings(profile, kb, vlm, vlm_model, adapter), who=who, saved=True)
    saved = inspector.conversations()
    if list_saved:
        for name in saved:
            _show(f"{name}: {next((asked for asked, _ in inspector.transcript(name)), '')}")
        return
    name = conversation or (saved[-1] if resume and saved else f"{datetime.datetime.now():%Y-%m-%d-%H%M%S}")
    transcript = inspector.transcript(name)
    for asked, answered in transcript:
        _show(f"> {asked}\n{answered}\n")
    inspector.load()
    note(f'Conversation {name}. Type "help" for examples, and "quit" or Ctrl-D to leave.')
    history = InMemoryHistory([asked for asked, _ in transcript])
    read: Callable[[], str] = input
    if sys.stdin.isatty():
        read = PromptSession("> ", history=history).prompt
    while True:
        try:
            if (question := read().strip()).casefold() in ("quit", "exit"):
                return
            if question:
                # A served model may take several steps, so each is shown as it is done.
                answer = inspector.ask(question, name, progress=lambda step: _show(f"... {step}") if vlm else None)
                _show(f"{answer.answer}\n")
        except WaysideError as error:
            note(str(error))
        except (EOFError, KeyboardInterrupt):
            return


@app.command("mcp")
def mcp_command(
    folder: InventoryArgument,
    who: WhoOption = None,
    kb: KbOption = None,
    profile: ProfileOption = Profile.LITE,
    vlm: VlmOption = None,
    vlm_model: VlmModelOption = None,
    adapter: AdapterOption = None,
) -> None:
    """Offer the inspector's tools to an MCP client, over standard input and output."""
    from wayside.agents.inspector.mcp_server import mcp_server

    mcp_server(folder, Settings(profile, kb, vlm, vlm_model, adapter), who).run()


@eval_app.command("questions")
def questions_command(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="By default a made-up register.")] = None,
    file: Annotated[Path | None, typer.Option(help="Score these JSON lines instead of generated questions.")] = None,
    count: Annotated[int, typer.Option(min=1, max=100_000, help="How many questions to generate.")] = 200,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    typos: Annotated[bool, typer.Option("--typos", help="Put a typo into each question.")] = False,
    guess: Annotated[bool, typer.Option(help="Let the text model guess at unknown words.")] = True,
    tuning_data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write them as chats; score nothing.")
    ] = None,
    retrieval: Annotated[bool, typer.Option("--retrieval", help="Score retrieval over examples instead.")] = False,
    as_json: JsonOption = False,
    profile: ProfileOption = Profile.LITE,
    vlm: VlmOption = None,
    vlm_model: VlmModelOption = None,
    adapter: AdapterOption = None,
) -> None:
    """Score the inspector by kind of question."""
    from wayside.evals.questions import evaluate_questions, write_tuning_data
    from wayside.evals.questions_retrieval import retrieval_ceiling

    settings = Settings(profile, None, vlm, vlm_model, adapter)
    if tuning_data:
        summary = f"{tuning_data}: {write_tuning_data(folder, tuning_data, count, seed)} conversations."
    elif retrieval and folder and file:
        summary = retrieval_ceiling(folder, file, settings)
    elif retrieval:
        raise typer.BadParameter("--retrieval needs DIR and --file.")
    else:
        report = evaluate_questions(folder, settings, file=file, count=count, seed=seed, typos=typos, guess=guess)
        _show(report.model_dump_json() if as_json else report.text())
        return
    _show(json.dumps({"summary": summary}) if as_json else summary)
