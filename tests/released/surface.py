"""What a program can rely on. Run in a release's checkout, it prints that release's surface."""

import importlib
import inspect
import json
import pkgutil

import typer

import cusp_agents
from cusp_agents.cli import build_app


def parameters(thing):
    """Each parameter as [name, kind, whether it is required]."""
    try:
        found = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return []
    named = [p for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return [[p.name, p.kind.name, p.default is p.empty] for p in named]


def members(thing):
    """The parameters of `thing`, under "", and of each public attribute that we gave it."""
    found = {"": parameters(thing)}
    for owner in getattr(thing, "__mro__", ()):
        if owner.__module__.startswith("cusp_agents"):
            names = (name for name in vars(owner) if not name.startswith(("_", "model_")))
            found |= {name: parameters(getattr(thing, name, None)) for name in names}
    return found


def flags():
    commands = typer.main.get_command(build_app()).commands
    return {
        name: [flag for each in command.params for flag in each.opts + each.secondary_opts]
        for name, command in commands.items()
    }


def surface():
    walked = pkgutil.walk_packages(cusp_agents.__path__, "cusp_agents.")
    modules = ["cusp_agents", *(each.name for each in walked)]
    whole = ("errors", "limits", "records", "telemetry", "testing")
    names = {}
    for path in modules:
        module = importlib.import_module(path)
        public = getattr(module, "__all__", [])
        if path.removeprefix("cusp_agents.") in whole:
            own = vars(module).items()
            public = [n for n, v in own if n.isupper() or getattr(v, "__module__", "") == path]
        for name in (name for name in public if name[0] != "_"):
            names[f"{path}:{name}"] = members(getattr(module, name))
    return {"modules": modules, "names": names, "flags": flags()}


if __name__ == "__main__":
    print(json.dumps(surface(), separators=(",", ":")).replace('},"cusp', '},\n"cusp'))
