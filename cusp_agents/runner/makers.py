"""What stands for a role's model in the keys of a cache."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from cusp_agents.errors import ServerDown
from cusp_agents.graph import Team
from cusp_agents.records import ModelInfo
from cusp_agents.scenario import JudgeSpec, ModelSpec, Scenario
from cusp_agents.scenario.identity import essentials
from cusp_agents.store.cache import Shelf
from cusp_agents.store.sharing import Sharing
from cusp_agents.support.secrecy import storable
from cusp_agents.support.seeds import fingerprint

_NOT_SETTINGS = {*BaseChatModel.model_fields, "config"}  # callbacks, tags and the like


def specs_of(scenario: Scenario) -> dict[str, ModelSpec]:
    """All that makes draws, by table: the models, and the subagents that are functions."""
    members = {f"subagents.{name}": spec for name, spec in scenario.subagents.items()}
    return {**members, **scenario.model_specs()}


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


def maker_of(spec: ModelSpec, info: ModelInfo, given: object = None) -> str | None:
    """A hash of the model, its weights, its options and its family's quirks.

    None for a function whose source is unknown: nothing would show that it has changed.
    """
    if info.backend == "function":
        return info.revision and fingerprint("function", info.revision)
    settings = essentials(spec.connection().model_copy(update={"family": None}), {})
    quirks = spec.quirks().model_dump(mode="json", exclude_defaults=True)
    named = info.backend, info.model, _weights(spec, info)
    own = _own_settings(given) if isinstance(given, Runnable) else None
    return fingerprint(named, storable(settings), quirks, own)


def judge_maker(spec: JudgeSpec, name: str, info: ModelInfo | None) -> str | None:
    """The same for a judge's verdicts. None for the llm judge, whose draws are shared instead."""
    if spec.kind == "llm":
        return None
    model = maker_of(spec, info or ModelInfo(backend="python", model=name))
    return fingerprint("judge", name, spec.kind, spec.threshold, model)


async def sharing_of(team: Team, shelf: Shelf, *, outages: bool = False) -> Sharing:
    """`shelf` as `team` uses it. Each model gives its digest, or with `outages` is down."""
    makers: dict[object, str | None] = {}
    for table, spec in specs_of(team.scenario).items():
        with suppress(*[ServerDown] * outages):
            info = await team.describe(table, images=False)
            makers[team.backends[table]] = maker_of(spec, info, team.given.get(table))
    if team.judge is not None:
        known = await team.describe("judge", images=False) if "judge" in team.tables() else None
        makers[team.judge.name] = judge_maker(team.scenario.judge, team.judge.name, known)
    return Sharing(shelf, {part: maker for part, maker in makers.items() if maker})
