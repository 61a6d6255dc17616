"""Where the shipped prompts and scenarios are, in a wheel and in a checkout."""

from pathlib import Path
from typing import Literal


def shipped(folder: Literal["prompts", "scenarios"]) -> Path:
    """The folder of shipped files of one kind."""
    package = Path(__file__).parents[1]
    installed = package / "_shipped" / folder
    return installed if installed.is_dir() else package.parent / folder
