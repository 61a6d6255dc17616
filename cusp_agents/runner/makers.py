"""What stands for a role's model in the keys of a cache."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from cusp_agents.errors import ServerDown
from cusp_agents.graph import Team
from cusp_agents.records import ModelInfo
from cusp_agents.scenario import JudgeSpec, ModelSpec
from cusp_agents.store.cache import Shelf
from cusp_agents.store.identity import RunIdentity
from cusp_agents.store.sharing import Sharing
from cusp_agents.support.secrecy import storable
from cusp_agents.support.seeds import fingerprint
from cusp_agents.support.sources import compiled_digest

_NOT_SETTINGS = {*BaseChatModel.model_fields, "config"}  # callbacks, tags and the like


def _files(name: str) -> Iterator[tuple[str, int, int]]:
    for file in sorted(Path(name).expanduser().glob("*")):
        yield file.name, file.stat().st_size, file.stat().st_mtime_ns


def _weights(spec: ModelSpec, info: ModelInfo) -> object:
    """The digest; or where there is none, the place, as one name may be any model elsewhere."""
    if info.revision:
        return info.revision
    return list(_files(info.model)) if info.backend == "embedded" else sorted(spec.url)


def _own_settings(part: object) -> object:
    """What a LangChain model and its wrappers keep to themselves: endpoint, sampler, tools."""
    if isinstance(part, Runnable) and isinstance(part, BaseModel):
        own = {name: value for name, value in part if name not in _NOT_SETTINGS}
        return type(part).__name__, _own_settings(own)
    if isinstance(part, Mapping):
        return {str(key): _own_settings(value) for key, value in part.items()}
    if isinstance(part, list | tuple):
        return [_own_settings(each) for each in part]
    return to_jsonable_python(part, fallback=lambda other: type(other).__name__)


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return value is None or isinstance(value, str | int | float | Path)


def _bound(target: object) -> list[str]:
    """The constants that a closure, a partial or an object holds, which its source may not show."""
    values: list[object]
    if isinstance(target, partial):
        values = [*enumerate(target.args), *target.keywords.items(), *_bound(target.func)]
    elif inspect.isfunction(target):
        values = [*inspect.getclosurevars(target).nonlocals.items()]
        values += [target.__defaults__] * ("<" in target.__qualname__)  # a lambda's, or a local's
    else:
        values = [*getattr(getattr(target, "__self__", target), "__dict__", {}).items()]
    return [repr(value) for value in values if _is_constant(value)]


def function_maker(code: str | None, target: object = None, *, given: bool = False) -> str | None:
    """A hash of a function's source, and of what it is bound to.

    None where a change could go unseen: with no source, or in a runnable, which may hold models.
    """
    if code is None or isinstance(target, Runnable):
        return None
    # A module that was edited after its import still runs the old code.
    running = compiled_digest(target.__code__) if given and inspect.isfunction(target) else None
    return fingerprint("function", code, _bound(target), running)


def maker_of(spec: ModelSpec, info: ModelInfo, code: str | None, given: object = None) -> str:
    """A hash of the model, its weights, its options, its family's quirks and any user's `code`."""
    settings = RunIdentity.of(spec.connection().model_copy(update={"family": None})).settings
    quirks = spec.quirks().model_dump(mode="json", exclude_defaults=True)
    named = info.backend, info.model, _weights(spec, info)
    own = _own_settings(given) if isinstance(given, Runnable) else None
    return fingerprint(named, storable(settings), quirks, code, own)


def judge_maker(spec: JudgeSpec, name: str, info: ModelInfo | None, code: str | None) -> str | None:
    """The same for a judge's verdicts. None for the llm judge, whose draws are shared instead."""
    if spec.kind == "llm":
        return None
    model = maker_of(spec, info or ModelInfo(backend="python", model=name), code)
    return fingerprint("judge", name, spec.kind, spec.threshold, model)


async def sharing_of(team: Team, shelf: Shelf, *, outages: bool = False) -> Sharing:
    """`shelf` as `team` uses it. Each model gives its digest, or with `outages` is down."""
    makers: dict[object, str | None] = {}
    code, models = team.code, team.scenario.model_specs()
    for table, backend in team.backends.items():
        if table not in models:
            target = team.function(table.partition(".")[2])
            makers[backend] = function_maker(code.get(table), target, given=table in team.given)
            continue
        with suppress(*[ServerDown] * outages):
            info = await team.describe(table, images=False)
            makers[backend] = maker_of(models[table], info, code.get(table), team.given.get(table))
    if team.judge is not None:
        known = await team.describe("judge", images=False) if "judge" in team.tables() else None
        name = team.judge.name
        makers[name] = judge_maker(team.scenario.judge, name, known, code.get("judge"))
    return Sharing(shelf, {part: maker for part, maker in makers.items() if maker})
