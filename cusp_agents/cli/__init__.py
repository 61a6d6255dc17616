"""The `cusp` command. A command's module imports what is heavy inside its function."""

import gc
import io
import os
import sys
from importlib.metadata import version
from pkgutil import resolve_name
from typing import Annotated

import typer

from cusp_agents.cli.output import fail
from cusp_agents.errors import CuspError, InputError
from cusp_agents.support.plugins import load_object

COMMANDS = {
    "ask": "ask:command",
    "check": "check:command",
    "run": "run:run_command",
    "show": "show:command",
    "view": "view:view_command",
    "eval": "evaluate:eval_command",
    "compare": "evaluate:compare_command",
    "counterfactuals": "evaluate:counterfactuals_command",
    "label": "label:command",
    "score": "score:command",
    "export": "view:export_command",
    "replay": "run:replay_command",
    "fit": "fit:command",
    "calibrate": "calibrate:command",
    "drift": "drift:command",
    "cache": "upkeep:cache_command",
    "doctor": "upkeep:doctor_command",
}


def build_app() -> typer.Typer:
    """Build the application from the functions that `COMMANDS` names."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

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

    for name, function in COMMANDS.items():
        app.command(name)(resolve_name(f"{__name__}.{function}"))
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
