"""The `cusp` command. A command's module imports what is heavy inside its function."""

import gc
import io
import os
import sys
from importlib.metadata import version
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from cusp_agents.cli.output import fail
from cusp_agents.errors import CuspError, InputError
from cusp_agents.support.plugins import load_object

# By the heading of `--help`: each command's function, and an example that starts with its name.
COMMANDS = {
    "Start": [
        ("ask:command", "ask 'Which phase is the Moon in?' --image moon.png"),
        ("check:command", "check 'A dog lies on a red sofa.' --image room.jpg"),
        ("init:command", "init --model ollama:gemma3:4b --data questions.csv"),
        ("upkeep:doctor_command", "doctor team.toml"),
    ],
    "Make a run": [
        ("run:run_command", "run team.toml --data questions.csv --limit 100"),
        ("score:command", "score samples.jsonl --out runs/scored"),
        ("run:replay_command", "replay runs/team --samples 5 --out runs/five"),
        ("upkeep:cache_command", "cache draws --older-than 30d"),
    ],
    "Look at a run": [
        ("evaluate:eval_command", "eval runs/team --table causes"),
        ("view:view_command", "view runs/team"),
        ("show:command", "show runs/team q17"),
        ("evaluate:compare_command", "compare runs/team runs/five"),
        ("evaluate:counterfactuals_command", "counterfactuals runs/team --limit 20"),
        ("view:export_command", "export runs/team --html report.html"),
    ],
    "Get a guarantee": [
        ("label:command", "label runs/team --next 100"),
        ("tune:command", "tune runs/team --risk 0.05 --coverage 0.7"),
        ("fit:command", "fit runs/team --size 3"),
        ("calibrate:command", "calibrate runs/team --risk 0.05"),
        ("drift:command", "drift gate.json runs/live --check"),
    ],
}


class _Command(TyperCommand):
    """A command whose help shows no type beside a flag, which takes no value."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _without_flag_types(super().get_params(ctx))


class _Group(TyperGroup):
    """The same for the options of `cusp` itself."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _without_flag_types(super().get_params(ctx))


def _without_flag_types(params: list[Any]) -> list[Any]:
    for param in params:
        if isinstance(param, TyperOption) and param.is_flag:
            param.metavar = ""
    return params


def build_app() -> typer.Typer:
    """Build the application from the functions that `COMMANDS` names."""
    app = typer.Typer(
        cls=_Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )

    @app.callback(invoke_without_command=True)
    def options(
        show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
        traceback: Annotated[
            bool, typer.Option("--traceback", help="Show the traceback of an error.")
        ] = False,
        signals: Annotated[
            list[str] | None, typer.Option(metavar="FILE", help="Python with signals of your own.")
        ] = None,
    ) -> None:
        """Find out when a team of vision-language models should not be trusted, and why."""
        if show_version:
            print(version("cusp-agents"))
            raise typer.Exit
        for source in signals or ():
            load_object(f"{source}:__name__")

    for heading, commands in COMMANDS.items():
        for function, example in commands:
            name, epilog = example.split()[0], f"Example: cusp {example}"
            register = app.command(name, cls=_Command, rich_help_panel=heading, epilog=epilog)
            register(resolve_name(f"{__name__}.{function}"))
    return app


def main(arguments: list[str] | None = None) -> int:
    """Run the command line and return its exit status: 0 done, 2 bad input, 1 anything else."""
    if arguments is None:  # the process is ours
        arguments = sys.argv[1:]
        gc.set_threshold(100_000)  # by default, a third of the start goes on collecting garbage
    if isinstance(sys.stdout, io.TextIOWrapper):  # a narrow locale must not end the output
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app()(arguments, prog_name="cusp")
    except SystemExit as done:
        if done.code == 130:  # typer's status for Ctrl-C
            fail("interrupted; a run resumes when the same command is given again")
            return 1
        return done.code if isinstance(done.code, int) else int(done.code is not None)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        if "--traceback" in arguments:
            raise
        if isinstance(error, CuspError):
            fail(str(error))
        else:
            fail(f"{type(error).__name__}: {error} (`cusp --traceback ...` shows where)")
        return 2 if isinstance(error, InputError) else 1
    return 0
