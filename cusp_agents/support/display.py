"""How records show themselves in a notebook or as a frame. The package's root fills this in."""

from collections.abc import Callable
from typing import Any

renderers: dict[str, Callable[[Any], str]] = {}
framers: dict[str, Callable[[Any, str], Any]] = {}
