"""A scenario's models, judge and prompts, ready to be built into a graph."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from langchain_core.runnables import Runnable

from cusp_agents import telemetry
from cusp_agents.backends import Backend, connect, guard
from cusp_agents.backends.function import connect_function
from cusp_agents.backends.images import Image
from cusp_agents.backends.langchain import LangChainBackend, chat_model_in
from cusp_agents.cache.draws import CachedBackend
from cusp_agents.calibration.gate import Gate, Otherwise
from cusp_agents.consensus import create_aggregator
from cusp_agents.errors import NoVision, ScenarioError, ServerDown
from cusp_agents.graph.state import apply_call_settings
from cusp_agents.judges import Judge, close_judge, create_judge, with_prefilter, wrap_judge
from cusp_agents.judges.llm import LlmJudge
from cusp_agents.parts.review import apply_decision
from cusp_agents.plans import Plan
from cusp_agents.protocol.client import ProbabilityMemory, RoleClient
from cusp_agents.protocol.roles import RolePrompts
from cusp_agents.records import ModelInfo, Prices, Slot, Trace
from cusp_agents.scenario import ModelSpec, Scenario, SubagentSpec, load_scenario
from cusp_agents.scenario.loading import ScenarioSource
from cusp_agents.scenario.model_specs import name_of, named
from cusp_agents.signals import find_signal
from cusp_agents.store.identity import OVERRIDE, RunIdentity
from cusp_agents.store.journal import JournalledBackend
from cusp_agents.support.plugins import load_object
from cusp_agents.support.sources import source_digest
from cusp_agents.support.validation import suggest

Model = Backend | Runnable[Any, Any] | str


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


def member_table(given: object) -> object:
    """Write the scenario's table for a subagent. A string stands for one already."""
    if isinstance(given, str):
        return given
    if chat_model_in(given) or hasattr(given, "draw"):
        return {"backend": "python", "model": name_of(given), "form": "text"}
    wrapped = given if isinstance(given, Subagent) else Subagent(given)
    settings = {"deterministic": wrapped.deterministic, "timeout": wrapped.timeout}
    return {"function": name_of(wrapped.target), **settings}


Builder = Callable[["Team"], Any]
Overrides = Mapping[str, object] | None


class Team:
    """The models of a scenario, ready to be built into a graph. Nothing is contacted yet.

    Args:
        scenario: A shipped scenario's name, a TOML file or a `Scenario`; or a list of
            "PROVIDER:NAME" strings, for an ensemble of just those models.
        subagents: More subagents by name: such strings, functions, runnables, graphs, chat models
            or backends.
        models: Such strings, chat models or backends in place of the scenario's, by the name of
            their table, such as "orchestrator" or "subagents.small".
        judge: A judge in place of the scenario's.
        overrides: Settings to change, by dotted key.
        graph: A function from the team to a compiled graph, for `run` and `ask` to use.
    """

    def __init__(
        self,
        scenario: ScenarioSource = "demo",
        *,
        subagents: Mapping[str, object] | None = None,
        models: Mapping[str, Model] | None = None,
        judge: Judge | None = None,
        overrides: Overrides = None,
        graph: Builder | None = None,
    ) -> None:
        given: dict[str, Any] = {f"subagents.{n}": s for n, s in (subagents or {}).items()}
        added = {table: member_table(member) for table, member in given.items()}
        base = load_scenario(scenario, {**(overrides or {}), **added})
        rules = base.judge.model_dump(include={"classes", "grades"}, exclude_unset=True)
        changes: dict[str, object] = {"judge": {"kind": judge.name, **rules}} if judge else {}
        for table, model in (models or {}).items():
            if table not in base.model_specs():
                remedy = suggest(table, base.model_specs())
                raise ScenarioError(f"the scenario has no model '{table}'; {remedy}")
            given[table] = model
            provider = model.partition(":")[0] if isinstance(model, str) else "python"
            changes |= {f"{table}.backend": provider, f"{table}.model": name_of(model)}
        self._given_parts = {key: part for key, part in given.items() if not isinstance(part, str)}
        self._given_judge, self.given_builder = judge, graph
        self.portable = not self._given_parts and judge is None  # another process can rebuild it
        self._assemble(load_scenario(base, changes | ({"graph": name_of(graph)} if graph else {})))
        telemetry.enable_if_asked()

    @classmethod
    def of(cls, members: Sequence[object] | Mapping[str, object], **options: Any) -> Self:
        """Make an ensemble of just these members. `options` are the other arguments of `Team`."""
        by_name = members if isinstance(members, Mapping) else named(members)
        return cls([], subagents=by_name, **options)

    def _assemble(self, scenario: Scenario) -> None:
        if not (scenario.subagents or scenario.graph):
            raise ScenarioError("the scenario has no subagent: add a [subagents.NAME] table")
        if scenario.fit and scenario.subagents:
            scenario.fit.check({name: spec.model for name, spec in scenario.subagents.items()})
        self.gate = Gate.load(scenario.gate.file) if scenario.gate else None
        if self.gate is not None and self.gate.scenario:
            defaults = RunIdentity(self.gate.scenario).kept_defaults(scenario)
            scenario = load_scenario(scenario, defaults)
        self.scenario, self.plan = scenario, scenario.plan
        self.rule = create_aggregator(scenario.aggregator)
        self.prompts = RolePrompts(scenario)
        self._specs = scenario.model_specs()
        self._memories: dict[str, ProbabilityMemory] = {}
        self._shared: dict[str, Backend] = {}
        self._given = self._with_judging_member(self._given_parts)
        self.backends = self._connect_all()
        self._judge = self._given_judge or self._create_judge()
        self.judge = wrap_judge(self._judge, survive_outage=True)
        if self.gate is not None:
            self.gate = self.gate.under(scenario, self.prompts.hashes)
            self.gate_changes()

    def _with_judging_member(self, given: dict[str, Any]) -> dict[str, Any]:
        """`given`, with the judge too if it is a member that was given as a Python object."""
        member = f"subagents.{self.scenario.judge.member}"
        return {"judge": given[member], **given} if member in given else given

    @property
    def code(self) -> dict[str, str]:
        """A hash of the user's own code in each subagent, model, judge and graph that has any."""
        members = self.scenario.subagents.items()
        parts = {f"subagents.{n}": self.function(n) for n, spec in members if spec.function}
        parts = {
            **self._given,
            **parts,
            "judge": self._given.get("judge", self._judge),
            "graph": self.builder,
            "aggregator": self.rule,
        }
        return {name: digest for name, part in parts.items() if (digest := source_digest(part))}

    def gate_changes(self, models: Sequence[ModelInfo] = ()) -> list[str]:
        """List how the code and `models` differ from the gate's. Raise unless that is allowed."""
        gate = self.gate
        changes = gate.changes(self.code if gate.code else {}, models) if gate else []
        if changes and not self.scenario.allow_changes:
            raise ScenarioError(f"{'; '.join(changes)}: calibrate again, or {OVERRIDE}")
        return changes

    def apply_gate(self, trace: Trace, otherwise: Otherwise = "abstain") -> Trace:
        """Add the gate's decision, unless there is one, and hold back what it does not accept.

        Only `answer`, which the user is given, changes. `team_answer` stays the team's own.
        """
        if self.gate is None or trace.decision or trace.error:
            return trace
        judged = trace.model_copy(update={"served": []}) if self.scenario.allow_changes else trace
        mark = self.scenario.gate is not None and self.scenario.gate.claims == "mark"
        return apply_decision(trace, self.gate.decide(judged, otherwise), mark=mark)

    def function(self, name: str) -> object:
        """Load what stands behind a subagent that is no model."""
        given = self._given.get(f"subagents.{name}")
        target = load_object(self.member(name).function or "") if given is None else given
        return target.target if isinstance(target, Subagent) else target

    def changed(self, overrides: Mapping[str, object]) -> Self:
        """Copy the team with other settings, by dotted key."""
        if not overrides:
            return self
        (team := copy(self))._assemble(load_scenario(self.scenario, overrides))
        return team

    def checking(self) -> Self:
        """Return the same team, set to check replies claim by claim.

        A fit, a schema or a gate that was made for its short answers is left out.
        """
        if self.plan.is_long:
            return self
        changes: dict[str, object] = {"long": True, "fit": None, "output_schema": None}
        return self.changed(changes | ({"gate": False} if self.gate else {}))

    @property
    def builder(self) -> Builder | None:
        """What makes the team's own graph, if it has one."""
        reference = self.scenario.graph
        return self.given_builder or (load_object(reference) if reference else None)

    @property
    def answers_exactly(self) -> bool:
        """Whether the orchestrator's answer is its likeliest option letter."""
        return getattr(self.scenario.orchestrator, "answers", None) == "exact"

    def member(self, name: str) -> SubagentSpec:
        """Look up the settings of a subagent."""
        if name not in self.scenario.subagents:
            remedy = suggest(name, self.scenario.subagents)
            raise ScenarioError(f"the team has no subagent '{name}'; {remedy}")
        return self.scenario.subagents[name]

    def check_plan(self, plan: Plan) -> Plan:
        """Fit `plan` to the team's schema and fit, or raise an error that names what it lacks."""
        if plan.carry and plan.answer_by == "pool":
            raise ScenarioError("here the pool answers, and no orchestrator: remove 'carry'")
        plan = plan.for_schema(self.scenario.output_schema)
        plan = self.scenario.fit.trimmed(plan) if self.scenario.fit else plan
        for each in plan.rounds:
            for name in each.members:
                self.member(name)
            if each.only_if:
                find_signal(each.only_if.signal)
        if self.scenario.aggregator != "uniform" and plan.answer_by != "pool":
            raise ScenarioError('an orchestrator answers: an aggregator needs answer_by = "pool"')
        if plan.needs_orchestrator and "orchestrator" not in self.backends:
            raise ScenarioError("this protocol needs an [orchestrator] table")
        return plan

    def speaker(self, slot: Slot, images: tuple[Image, ...] = ()) -> RoleClient:
        """Get a client of the model that fills `slot`. A run stores its draws under that slot."""
        if slot.role_key not in self.backends:
            raise ScenarioError(f"the team has no {slot.role_key}: add a [{slot.role_key}] table")
        spec: Any = self._specs.get(slot.role_key) or self.member(slot.agent)
        return RoleClient(
            self.backends[slot.role_key],
            self.prompts.of(slot.role_key),
            slot,
            spec.max_tokens,
            getattr(spec, "temperature", self.scenario.main_temperature),
            () if self._is_blind(slot.role_key) else images,
            apply_call_settings(self.scenario).seed,
            self.scenario.run_on == "read",
            self.scenario.judge.classes,
            self._memories.setdefault(slot.role_key, ProbabilityMemory()),
        )

    def _is_blind(self, table: str) -> bool:
        kind, _, name = table.partition(".")
        return kind == "subagents" and "picture" in self.member(name).without

    def _connect_all(self) -> dict[str, JournalledBackend]:
        models = {
            table: (self._connect(table, spec), spec.model) for table, spec in self._specs.items()
        }
        for name, spec in self.scenario.subagents.items():
            if spec.function:
                backend = connect_function(self.function(name), spec)
                models[f"subagents.{name}"] = backend, Path(spec.function).name
        return {
            table: JournalledBackend(CachedBackend(backend, model), model)
            for table, (backend, model) in models.items()
        }

    def _connect(self, table: str, spec: ModelSpec) -> Backend:
        if isinstance(given := self._given.get(table), Runnable):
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
            backend, run_on = self.backends["judge"], self.scenario.run_on == "read"
            judge = LlmJudge(spec, backend, self.prompts.of("judge"), run_on=run_on)
            return with_prefilter(judge, spec)
        return create_judge(spec)

    @property
    def prices(self) -> Prices:
        """The price of each role that has one."""
        return self.scenario.prices

    @property
    def given(self) -> Mapping[str, object]:
        """The models and subagents that were given as Python objects, by table."""
        return self._given

    def tables(self) -> list[str]:
        """Name all that `describe` can check. A member that judges is checked once."""
        tables = [table for table in self.backends if table != "judge"]
        if hasattr(self._judge, "describe") and not self.scenario.judge.member:
            tables.append("judge")
        return tables

    async def describe(self, table: str, *, images: bool = True) -> ModelInfo:
        """Check one model and say what it is, or raise `BackendUnavailable`."""
        part: Any = self._judge if table == "judge" else self.backends[table]
        info: ModelInfo = await part.describe()
        images = images and not self._is_blind(table)
        if images and info.vision is False and table not in ("orchestrator", "judge"):
            raise NoVision(
                f"{table} is shown images, but '{info.model}' has no vision: "
                f"choose a vision model with --set {table}.model=NAME"
            )
        return info

    async def check(self, *, images: bool = True, outages: bool = False) -> list[ModelInfo]:
        """Check every model before any work. `images` says whether the questions have any.

        With `outages`, a model whose server is down is passed over, unless all subagents are.
        """
        found: list[ModelInfo] = []
        standing = {f"subagents.{name}" for name in self.scenario.subagents}
        for table in self.tables():
            try:
                if (info := await self.describe(table, images=images)) not in found:
                    found.append(info)
            except ServerDown:
                if not outages or standing == {table}:
                    raise
                standing.discard(table)
        self.gate_changes(found)
        return found

    async def aclose(self) -> None:
        """Release all connections. The team can be used again."""
        for backend in self.backends.values():
            await backend.aclose()
        await close_judge(self._judge)


TeamSource = Team | ScenarioSource
