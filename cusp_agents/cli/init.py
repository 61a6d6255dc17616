"""`cusp init`: a commented scenario for the user's models and data."""

import json
import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from cusp_agents.cli.options import Models
from cusp_agents.cli.output import note
from cusp_agents.errors import InputError
from cusp_agents.support.outputs import check_output, replacing

_EXAMPLE_MODELS = ["ollama:gemma3:4b", "ollama:qwen2.5vl:3b"]

_SCENARIO = """\
# A scenario names the models, the data and the protocol. Paths start at this file's folder.

# Each member answers the question itself, in one round: by its probabilities where it gives
# them, and else by samples.
kind = "static"
opinions = "auto"
temperature = 1.0

# Stop sampling once the answer is settled.
adaptive = true

# The members, as PROVIDER:NAME. Models of different makers share fewer mistakes.
# Keys come from the environment, such as OPENAI_API_KEY, and never from this file.
subagents = [
{members}
]

# How many questions are asked at a time. Raise it as far as your servers allow.
in_flight = 4

# Replies are kept here, so that a changed scenario pays only for what is new.
cache = "draws"

# A JSON Schema, to answer with objects whose fields each have their own doubt.
{schema}

[data]
# CSV, Excel, JSON Lines or Parquet, with a question, a picture and, if you have it, the answer.
{data}
# Name the columns only if `cusp doctor` does not find them.
# columns = {{ question = "prompt", image = "file", answer = "label" }}
"""


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # a JSON string is a TOML string too


def _path_line(key: str, given: str | None, example: str, folder: Path) -> str:
    """Write a key whose value is a path from the scenario's folder, or an example of it."""
    if given is None:
        return f'# {key} = "{example}"'
    if "://" not in given and not Path(given).is_absolute():
        given = os.path.relpath(given, folder)
    return f"{key} = {_quoted(given)}"


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The scenario to write.")] = Path(
        "team.toml"
    ),
    model: Models = None,
    data: Annotated[str | None, typer.Option(metavar="PATH", help="Your questions.")] = None,
    schema: Annotated[
        str | None, typer.Option(metavar="FILE", help="A JSON Schema for the answers.")
    ] = None,
) -> None:
    """Write a commented scenario for your models and data."""
    from cusp_agents.datasets import load_dataset
    from cusp_agents.scenario import load_scenario

    if file.suffix != ".toml":
        raise InputError(f"a scenario is a TOML file: name one such as {file.stem}.toml")
    check_output(file, "empty file", lambda _: False)
    models = model or _EXAMPLE_MODELS
    checked = load_scenario(models, {"output_schema": schema})
    if data is not None:
        load_dataset(checked.data.at(data), limit=1)

    text = _SCENARIO.format(
        members="\n".join(f"    {_quoted(name)}," for name in models),
        schema=_path_line("output_schema", schema, "schema.json", file.parent),
        data=_path_line("path", data, "questions.csv", file.parent),
    )
    with replacing(file) as written:
        written.write(text)
    note(f"wrote {file}")
    if not model:
        note("note: its two models are examples: name yours there, or with --model")
    if data is None:
        note("note: name your questions with `path` under [data]")
    name = shlex.quote(str(file))
    note(f"next: cusp doctor {name}, then cusp run {name}")
