"""Finding code by name: built-in parts, other packages' entry points and users' own objects."""

import importlib
import importlib.util
import sys
from collections.abc import Mapping
from functools import reduce
from hashlib import sha256
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar, cast

from cusp_agents.errors import CuspError, ScenarioError
from cusp_agents.support.validation import suggest

T = TypeVar("T")


def load_object(reference: str) -> Any:
    """The object named by `package.module:name` or `path/to/file.py:name`."""
    source, _, name = reference.rpartition(":")
    if not source or not name:
        raise ScenarioError(f"'{reference}' names no object: write module:name or file.py:name")
    try:
        module = _load_file(source) if source.endswith(".py") else importlib.import_module(source)
        return reduce(getattr, name.split("."), module)
    except CuspError:
        raise
    except Exception as error:
        raise ScenarioError(
            f"cannot load '{reference}': {type(error).__name__}: {error}"
        ) from error


def _load_file(source: str) -> ModuleType:
    path = Path(source).resolve()
    name = f"_cusp_{path.stem}_{sha256(bytes(path) + path.read_bytes()).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        assert spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


class Registry(Generic[T]):
    """Named factories of one kind. Built-in ones are imported only when asked for."""

    def __init__(self, kind: str, group: str, built_in: Mapping[str, str]) -> None:
        self._kind = kind
        self._group = group
        self._built_in = built_in
        self._registered: dict[str, T] = {}

    def register(self, name: str, factory: T) -> None:
        """Make `factory` available to scenarios in this process."""
        self._registered[name] = factory

    def names(self) -> list[str]:
        """Every name that `get` accepts."""
        return sorted({*self._built_in, *self._registered, *entry_points(group=self._group).names})

    def get(self, name: str) -> T:
        """The factory called `name`."""
        if name in self._registered:
            return self._registered[name]
        if name in self._built_in:
            return cast(T, load_object(self._built_in[name]))
        for entry in entry_points(group=self._group, name=name):
            return cast(T, load_object(f"{entry.module}:{entry.attr}"))
        raise ScenarioError(f"unknown {self._kind} '{name}'; {suggest(name, self.names())}")
