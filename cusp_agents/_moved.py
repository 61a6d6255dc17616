"""Modules that have moved since a release. Importing one gives its names from their new homes."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# An old module, and the modules that hold its names now. "home:New=Old" is a name that changed.
MOVED = {
    "backends.recorded": "store.journalled:JournalledBackend=Recorded",
    "choices": "replies",
    "choices.context": "replies.context",
    "choices.mentions": "replies.mentions",
    "choices.reading": "replies.choices",
    "choices.replies": "replies.markup replies.reasoning",
    "evidence": "replies.evidence",
    "grading": "replies.grading",
    "graph.asking": "protocol.speaking",
    "graph.cusp": "graph.nodes.cusp graph.routing",
    "graph.gating": "graph",
    "graph.intake": "graph.nodes.intake graph.pictures",
    "graph.orchestrator": "graph.nodes.answer",
    "graph.subagents": "graph",
    "images": "backends.images",
    "journal": "store.journal",
    "plugins": "support.plugins",
    "prompts": "scenario.prompts",
    "resources": "scenario.resources",
    "seeds": "support.seeds",
    "sentences": "replies.sentences",
    "sync": "support.sync",
    "text": "support.text",
    "textfiles": "datasets.text:TextLine=Line datasets.json_values",
    "textfiles.encodings": "datasets.text",
    "textfiles.json_values": "datasets.json_values",
    "textfiles.lines": "datasets.text:TextLine=Line",
    "validation": "support.validation",
}


def _find(old: str, name: str) -> Any:
    for place in MOVED[old].split():
        home, _, renaming = place.partition(":")
        new, _, was = renaming.partition("=")
        module = import_module(f"cusp_agents.{home}")
        if hasattr(module, wanted := new if name == was else name):
            return getattr(module, wanted)
    raise AttributeError(f"module 'cusp_agents.{old}' has no attribute {name!r}")


class _OldPaths(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        moved = package == "cusp_agents" and old in MOVED
        return ModuleSpec(name, self, is_package=True) if moved else None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.partition(".")[2]
        vars(module)["__getattr__"] = lambda name: _find(old, name)


def renamed(module: str, **names: str) -> Callable[[str], Any]:
    """The `__getattr__` of a module in which a class has a new name, given as Old="New"."""

    def find(name: str) -> Any:
        if name not in names:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(sys.modules[module], names[name])

    return find


def install() -> None:
    """Answer imports of the old paths, ahead of any folder that an upgrade has left behind."""
    sys.meta_path.insert(0, _OldPaths())
