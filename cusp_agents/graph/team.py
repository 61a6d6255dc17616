"""A scenario brought to life: its backends, its judge and its prompts."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel

from cusp_agents import telemetry
from cusp_agents.backends import Backend, connect, guard
from cusp_agents.backends.function import FunctionBackend
from cusp_agents.errors import NoVision, ScenarioError
from cusp_agents.gate import Gate
from cusp_agents.judges import Judge, create_judge, prefiltered
from cusp_agents.judges.base import close_judge
from cusp_agents.judges.llm import LlmJudge
from cusp_agents.judges.remembering import remembering
from cusp_agents.records import ModelInfo
from cusp_agents.scenario import ModelSpec, Scenario, load_scenario
from cusp_agents.scenario.prompts import Prompts
from cusp_agents.store.journal import Prices
from cusp_agents.store.journalled import JournalledBackend
from cusp_agents.support.plugins import load_object
from cusp_agents.support.validation import suggest

Model = Backend | BaseChatModel


@dataclass(frozen=True)
class Subagent:
    """A function, runnable or compiled graph, with settings for its part as a subagent.

    Attributes:
        deterministic: Call it once a round. Its one draw still weighs 1/K.
        timeout: Seconds after which a call counts as failed.
    """

    target: Any
    deterministic: bool = False
    timeout: float = 300


def _is_model(given: object) -> bool:
    return isinstance(given, BaseChatModel) or hasattr(given, "draw")


def _name_of(given: object) -> str:
    names = (getattr(given, key, None) for key in ("model", "model_name", "__qualname__", "name"))
    return next((name for name in names if name and isinstance(name, str)), type(given).__name__)


def _table(given: object) -> dict[str, object]:
    """The scenario's table for a subagent given in Python, so that a run records it."""
    if _is_model(given):
        return {"backend": "python", "model": _name_of(given), "form": "text"}
    wrapped = given if isinstance(given, Subagent) else Subagent(given)
    settings = {"deterministic": wrapped.deterministic, "timeout": wrapped.timeout}
    return {"function": _name_of(wrapped.target), **settings}


class Team:
    """The models of a scenario, ready to be built into a graph. Nothing is contacted yet.

    Args:
        scenario: A shipped scenario's name, a TOML file or a `Scenario`.
        subagents: More subagents by name: functions, runnables, graphs, chat models or backends.
        models: Chat models or backends in place of the scenario's, by the name of their table,
            such as "orchestrator" or "subagents.small".
        judge: A judge in place of the scenario's.
        overrides: Settings to change, by dotted key.
    """

    def __init__(
        self,
        scenario: str | Path | Scenario = "demo",
        *,
        subagents: Mapping[str, object] | None = None,
        models: Mapping[str, Model] | None = None,
        judge: Judge | None = None,
        overrides: Mapping[str, object] | None = None,
    ) -> None:
        self._given: dict[str, Any] = {f"subagents.{n}": s for n, s in (subagents or {}).items()}
        added = {table: _table(given) for table, given in self._given.items()}
        base = load_scenario(scenario, {**(overrides or {}), **added})
        named: dict[str, object] = {"judge": {"kind": judge.name}} if judge else {}
        for table, model in (models or {}).items():
            if table not in base.model_specs():
                remedy = suggest(table, base.model_specs())
                raise ScenarioError(f"the scenario has no model '{table}'; {remedy}")
            self._given[table] = model
            named |= {f"{table}.backend": "python", f"{table}.model": _name_of(model)}
        self.scenario = load_scenario(base, named)
        if not self.scenario.subagents:
            raise ScenarioError("the scenario has no subagent: add a [subagents.NAME] table")
        self.portable = not self._given and judge is None  # the scenario alone can rebuild it
        self.prompts = Prompts(self.scenario.prompts)
        self._shared: dict[str, Backend] = {}
        self.backends = self._connect_all()
        self._judge = judge or self._create_judge()
        self.judge = remembering(self._judge)
        self.gate = Gate.load(self.scenario.gate.file) if self.scenario.gate else None
        if self.gate is not None:
            self.gate.check(self.scenario, self.prompts.hashes)
        telemetry.enable_if_asked()

    def _connect_all(self) -> dict[str, Backend]:
        backends: dict[str, Backend] = {
            table: JournalledBackend(self._connect(table, spec), spec.model)
            for table, spec in self.scenario.model_specs().items()
        }
        for name, spec in self.scenario.subagents.items():
            if spec.function:
                given = self._given.get(f"subagents.{name}")
                target = load_object(spec.function) if given is None else given
                target = target.target if isinstance(target, Subagent) else target
                label = Path(spec.function).name
                backends[f"subagents.{name}"] = JournalledBackend(
                    FunctionBackend(target, spec), label
                )
        return backends

    def _connect(self, table: str, spec: ModelSpec) -> Backend:
        if isinstance(given := self._given.get(table), BaseChatModel):
            from cusp_agents.backends.langchain import LangChainBackend

            return guard(LangChainBackend(given, spec), spec)
        if given is not None:
            return guard(given, spec)
        key = spec.connection().model_dump_json()
        if key not in self._shared:
            self._shared[key] = connect(spec)
        return self._shared[key]

    def _create_judge(self) -> Judge:
        spec = self.scenario.judge
        if spec.kind == "llm":
            return prefiltered(LlmJudge(spec, self.backends["judge"], self.prompts), spec)
        return create_judge(spec)

    @property
    def prices(self) -> Prices:
        """The price of each model that has one."""
        return {
            spec.model: (spec.input_price or 0.0, spec.output_price or 0.0)
            for spec in self.scenario.model_specs().values()
            if spec.input_price is not None or spec.output_price is not None
        }

    def tables(self) -> list[str]:
        """The names of all that `describe` can check."""
        return list(dict.fromkeys([*self.backends, *["judge"] * hasattr(self._judge, "describe")]))

    async def describe(self, table: str, *, images: bool = True) -> ModelInfo:
        """Check one model and say what it is, or raise `BackendUnavailable`."""
        part: Any = self._judge if table == "judge" else self.backends[table]
        info: ModelInfo = await part.describe()
        if images and info.vision is False and table not in ("orchestrator", "judge"):
            raise NoVision(
                f"{table} is shown images, but '{info.model}' has no vision: "
                f"choose a vision model with --set {table}.model=NAME"
            )
        return info

    async def check(self, *, images: bool = True) -> list[ModelInfo]:
        """Check every model before any work. `images` says whether the questions have any."""
        found: list[ModelInfo] = []
        for table in self.tables():
            if (info := await self.describe(table, images=images)) not in found:
                found.append(info)
        return found

    async def aclose(self) -> None:
        """Release all connections. The team can be used again."""
        for backend in self.backends.values():
            await backend.aclose()
        await close_judge(self._judge)
