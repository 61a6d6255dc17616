"""How records show themselves in a notebook. The package's root fills this in from the viewer."""

from collections.abc import Callable
from typing import Any

renderers: dict[str, Callable[[Any], str]] = {}
