"""Where commands write: results to standard output, everything else to standard error."""

import json
import sys

from rich.console import Console
from rich.text import Text

from cusp_agents.support.text import one_line, printable


def console(*, stderr: bool = False) -> Console:
    """Make a console that reads no markup or emoji codes in what it prints."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def plain(text: str, style: str = "") -> Text:
    """Make text from a user or a model safe to print."""
    return Text(printable(text), style=style)


def print_json(value: object) -> None:
    """Print one line of JSON, in ASCII."""
    print(json.dumps(value, allow_nan=False))


def note(message: str) -> None:
    """Tell the user something that is not a result."""
    print(printable(message), file=sys.stderr)


def fail(message: str) -> None:
    """Report an error in one line."""
    note(f"error: {one_line(message)}")
