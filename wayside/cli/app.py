"""The command groups, and the options that commands share."""

from pathlib import Path
from typing import Annotated

import typer

from wayside.core.settings import Profile

app = typer.Typer(
    help="Turns a drive down a street into a verified register of roadside assets.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
eval_app = typer.Typer(help="Measure accuracy.", no_args_is_help=True)
train_app = typer.Typer(help="Fit a model to a knowledge base or to labelled surveys.", no_args_is_help=True)
app.add_typer(eval_app, name="eval")
app.add_typer(train_app, name="train")

SurveyArgument = Annotated[Path, typer.Argument(metavar="SURVEY", help="The survey's folder.")]
InventoryArgument = Annotated[Path, typer.Argument(metavar="DIR", help="The inventory's folder.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Write only JSON to standard output.")]
KbOption = Annotated[Path | None, typer.Option("--kb", help="A knowledge base made by `wayside learn`.")]
ProfileOption = Annotated[Profile, typer.Option("--profile", help="lite for a laptop; full for a GPU or a server.")]
VlmOption = Annotated[str | None, typer.Option("--vlm", metavar="URL", help="A vLLM server, in place of a local VLM.")]
VlmModelOption = Annotated[
    str | None, typer.Option("--vlm-model", metavar="NAME", help="By default the server's own, or the profile's.")
]
AdapterOption = Annotated[
    str | None, typer.Option("--adapter", metavar="NAME_OR_PATH", help="A LoRA adapter for the VLM.")
]
TrustOption = Annotated[
    bool, typer.Option("--trust-references", help="Believe comparisons by a VLM that was not tuned on pairs.")
]
DetectorOption = Annotated[
    str | None, typer.Option("--detector", metavar="NAME_OR_PATH", help="By default the profile's detector.")
]
