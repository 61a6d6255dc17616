"""A scenario as a whole, and the settings of `cusp score`. See `docs/scenarios.md`."""

import re
from collections.abc import Mapping
from operator import not_
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    JsonValue,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from cusp_agents import limits
from cusp_agents.plans import (
    SHORTHAND,
    Answerer,
    HandBack,
    Opinions,
    Plan,
    RoundPlan,
    Samples,
    SupportKind,
)
from cusp_agents.records import Price
from cusp_agents.replies.families import Family, matching, merged
from cusp_agents.scenario.fit import FitSetting
from cusp_agents.scenario.judge_choice import choose_judge
from cusp_agents.scenario.model_specs import (
    JudgeSpec,
    ModelSpec,
    OrchestratorSpec,
    Profile,
    RoleSpec,
    SubagentSpec,
    Temperature,
    named,
)
from cusp_agents.scenario.prices import prices_of
from cusp_agents.scenario.schemas import SchemaSetting
from cusp_agents.support.validation import NotInIdentity, Settings, describe, suggest

AnswerFormat = Literal[
    "auto", "letter", "text", "index0", "index1", "yes_no", "set", "sequence", "box", "object"
]
Part = Literal["id", "question", "choices", "hint", "answer", "image", "group"]


class DataSpec(Settings):
    """Which questions to run."""

    path: Annotated[str | None, NotInIdentity] = None
    format: str = "auto"
    split: str = "test"
    config: str | None = None  # of a Hugging Face data set that has several
    sheet: str | None = None  # of a workbook
    columns: dict[Part, str | list[str]] = {}  # the data's own names for the parts of a question
    question: str | None = Field(None, min_length=1, max_length=limits.TEXT_CHARS)  # and `choices`,
    choices: list[str] | None = Field(None, min_length=2)  # for the rows that have none
    text_only: Literal["skip", "keep"] = "skip"
    sample: int | None = Field(None, ge=1)  # a random subset of this size
    seed: int = 0
    answer_format: AnswerFormat = "auto"
    encoding: str | None = None
    allow_outside: Annotated[bool, NotInIdentity] = (
        False  # let image paths leave the data file's folder
    )
    max_image_side: int = Field(1536, ge=16, le=8192)
    pages: str | None = None  # of each PDF and TIFF, as in "1-3,last"

    @field_validator("pages", mode="before")
    @classmethod
    def _is_a_range(cls, pages: object) -> str | None:
        page = r" *(?:[1-9][0-9]{0,5}|last) *"
        parts = [] if pages is None else str(pages).split(",")
        if not all(re.fullmatch(rf"{page}(?:-(?:{page})?)?", part) for part in parts):
            raise ValueError('name pages from 1, as in "2", "1-3,last" or "4-"')
        return ",".join(parts) or None

    @field_validator("columns")
    @classmethod
    def _one_column_each(cls, columns: dict[Part, str | list[str]]) -> dict[Part, str | list[str]]:
        for part, names in columns.items():
            if part not in ("choices", "image") and isinstance(names, list) and len(names) > 1:
                raise ValueError(f"{part} takes one column; only choices and image take several")
        return columns

    def at(self, path: str | Path | None) -> Self:
        """Return these settings for the data in `path`, if one is given."""
        return self.model_copy(update={"path": str(path)}) if path else self


class ImagesSpec(Settings):
    """Where the pictures that are sent to a graph may come from. A host may hold a `*`."""

    folder: str | None = None
    hosts: list[str] = []
    private_hosts: list[str] = []  # which may have an address that is not public
    max_bytes: int = Field(20 * 2**20, ge=1, le=limits.IMAGE_BYTES)  # of a download
    timeout: float = Field(10, gt=0)


# "uniform", "uncertainty" or "file.py:Class".
AggregatorSetting = Annotated[str, Field(exclude_if=lambda name: name == "uniform")]


class GateSpec(Settings):
    """A fitted gate, and what to do with an answer that it does not accept."""

    file: Annotated[str, NotInIdentity]
    otherwise: Literal["abstain", "ask", "escalate"] = "abstain"
    escalation: RoleSpec | None = None
    claims: Literal["drop", "mark"] = "drop"  # what becomes of a reply's held-back claims

    @model_validator(mode="after")
    def _has_a_stronger_model(self) -> Self:
        if self.otherwise == "escalate" and self.escalation is None:
            raise ValueError('otherwise = "escalate" needs a [gate.escalation] table')
        return self


_NEUTRAL = {"rounds": 1, "carry": 0, "ask_directly": False}  # the values that ask for nothing


def _pool_answers(keys: Mapping[str, Any]) -> bool:
    if keys.get("output_schema") or keys.get("long"):
        return True
    try:
        plan = Plan.of({key: keys[key] for key in ("kind", "protocol", "answer_by") if key in keys})
    except (TypeError, ValueError):  # validating the scenario says what is wrong
        return False
    return plan.answer_by == "pool"


def unused_keys(keys: Mapping[str, object]) -> list[str]:
    """Name the keys that can have no effect in a scenario with these top-level `keys`."""
    if keys.get("graph"):
        return []
    unused = ["rounds"] if keys.get("kind") == "static" else []
    return [*unused, "carry", "ask_directly"] if _pool_answers(keys) else unused


def refuse_unused(keys: Mapping[str, object]) -> None:
    """Raise `ValueError` if `keys` ask a scenario for what its protocol cannot do."""
    for key in unused_keys(keys):
        if keys.get(key) in (None, _NEUTRAL[key]):
            continue
        if keys.get("kind") == "static":
            raise ValueError(
                f"a static scenario has one round, which its pool answers: remove '{key}', "
                'or set kind = "trajectory"'
            )
        raise ValueError(f"here the pool answers, and no orchestrator: remove '{key}'")


class Scenario(Settings):
    """Everything that defines a run."""

    name: Annotated[str, NotInIdentity] = "scenario"
    description: Annotated[str, NotInIdentity] = ""
    kind: Literal["trajectory", "static"] = "trajectory"
    seed: int = 0
    rounds: int = Field(3, ge=1, le=limits.ROUNDS)
    samples: Samples = 10
    min_valid: Samples = 1
    waves: list[Samples] = []  # sample counts at which a settled round may stop
    adaptive: bool = Field(False, exclude_if=not_)  # draw only what a question needs
    temperature: Temperature = 0.9
    main_temperature: Temperature = 0.1
    probe: bool = True
    last_round: Literal["open", "choice"] = "open"  # "choice" shows the subagents the options
    hand_back: HandBack = "representative"
    normalize: Literal["classes", "options"] = "classes"
    opinions: Opinions = "sampled"
    carry: int = Field(0, ge=0, le=32)  # leading classes of the last round to answer under
    ask_directly: bool = Field(False, exclude_if=not_)  # each member too, as the baseline
    rotations: bool = False
    protocol: list[RoundPlan] = []  # in place of the keys in `SHORTHAND`
    answer_by: Answerer | None = None  # by default the orchestrator, if it writes instructions
    graph: str | None = None  # "file.py:build", in place of the built graph
    in_flight: Annotated[int, NotInIdentity] = Field(1, ge=1, le=4096)  # questions at a time
    prompts: Annotated[str | None, NotInIdentity] = (
        None  # a folder whose templates replace the shipped ones
    )
    cache: Annotated[str | None, NotInIdentity] = Field(None, min_length=1)  # a folder of draws
    profile: Profile = "capable"
    run_on: Literal["read", "discard"] = "read"
    patience: Annotated[int, NotInIdentity] = Field(5, ge=0)  # questions, for a role's first reply
    allow_changes: Annotated[bool, NotInIdentity] = False  # to code, weights or images, with a note
    captioner: RoleSpec | None = None
    orchestrator: OrchestratorSpec | None = None
    subagents: dict[str, SubagentSpec] = Field({}, max_length=limits.SUBAGENTS)
    judge: JudgeSpec = Field(JudgeSpec(), validate_default=True)
    data: DataSpec = DataSpec()
    images: Annotated[ImagesSpec, NotInIdentity] = ImagesSpec()
    gate: GateSpec | None = None
    fit: FitSetting = None
    aggregator: AggregatorSetting = "uniform"
    output_schema: SchemaSetting = None
    long: bool = False  # one member writes a full reply, and the team checks its claims
    writer: str | None = None  # that member; by default the first
    support: SupportKind = "examination"  # of those claims
    families: dict[str, Family] = {}  # added to the shipped table

    @model_validator(mode="before")
    @classmethod
    def _gold_objects(cls, values: object) -> object:
        if not (isinstance(values, dict) and values.get("output_schema")):
            return values
        data = values.get("data", {})
        data = data.model_dump(exclude_unset=True) if isinstance(data, DataSpec) else data
        return values | {
            "data": data | {"answer_format": "object"} if isinstance(data, dict) else data
        }

    @field_validator("subagents", mode="before")
    @classmethod
    def _named(cls, value: object) -> object:
        return named(value) if isinstance(value, list) else value

    @model_validator(mode="after")
    def _can_write(self) -> Self:
        if self.long and (self.fit or self.output_schema):
            raise ValueError("a long answer is checked by its claims: remove the fit or the schema")
        if self.writer is not None and self.writer not in self.subagents:
            remedy = suggest(self.writer, self.subagents)
            raise ValueError(f"the writer '{self.writer}' is no subagent; {remedy}")
        return self

    @field_validator("judge")
    @classmethod
    def _choose_judge(cls, judge: JudgeSpec, info: ValidationInfo) -> JudgeSpec:
        earlier = info.data  # it lacks a key that was itself refused
        return choose_judge(judge, earlier.get("subagents", {}), earlier.get("profile", "capable"))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in self.subagents:
            if not re.fullmatch(r"[\w-]{1,64}", name):
                raise ValueError(f"name the subagent {name[:70]!r} with letters, digits, - and _")
        if self.min_valid > self.samples:
            raise ValueError(f"min_valid is above samples ({self.samples}): lower it")
        fields = type(self).model_fields
        changed = [key for key in SHORTHAND if getattr(self, key) != fields[key].get_default()]
        refuse_unused({key: value for key, value in self if value != fields[key].default})
        if self.protocol and changed:
            raise ValueError(f"a protocol replaces the key '{changed[0]}': set it in the rounds")
        try:
            plan = self.plan
        except ValidationError as error:
            raise ValueError(describe(error)) from None
        if plan.needs_orchestrator and self.orchestrator is None and self.graph is None:
            raise ValueError("a trajectory needs an [orchestrator] table")
        if self.aggregator != "uniform" and (self.fit or self.output_schema):
            raise ValueError("a fit or a schema pools in its own way: remove it, or the aggregator")
        if self.aggregator != "uniform" and plan.answer_by != "pool" and self.graph is None:
            raise ValueError('here an orchestrator answers: an aggregator needs answer_by = "pool"')
        if self._caption_is_read and self.captioner is None:
            raise ValueError('reads = ["caption"] needs a [captioner] table')
        if any(spec.contrast for spec in self.subagents.values()) and all(
            each.opinions == "sampled" and each.asks != "claims" for each in plan.rounds
        ):
            raise ValueError('contrast divides probabilities: set opinions = "exact"')
        exact_answers = self.orchestrator is not None and self.orchestrator.answers == "exact"
        if any(r.rotations and r.opinions == "sampled" for r in plan.rounds) and not exact_answers:
            raise ValueError('rotations needs opinions = "exact" or orchestrator.answers = "exact"')
        return self

    @model_validator(mode="after")
    def _one_context_a_model(self) -> Self:
        sizes: dict[tuple[str, ...], JsonValue] = {}
        for spec in (spec for spec in self.model_specs().values() if spec.backend == "ollama"):
            size = spec.options.get("num_ctx")
            if sizes.setdefault((spec.model, *spec.url), size) != size:
                raise ValueError(
                    f"Ollama would reload '{spec.model}' at each turn: "
                    "give all its roles the same options.num_ctx"
                )
        return self

    @property
    def plan(self) -> Plan:
        """The protocol that the keys describe. Nothing else reads them."""
        plan = Plan.of(dict(self))
        return self.fit.trimmed(plan) if self.fit and not self.graph else plan

    @property
    def _caption_is_read(self) -> bool:
        return any("caption" in spec.reads for spec in self.subagents.values())

    def model_specs(self) -> dict[str, ModelSpec]:
        """Return every model that is used, by the name of its table. A user's graph may use any."""
        plan, specs = self.plan, dict[str, ModelSpec | None]()
        if self.graph or self._caption_is_read or any(each.needs_caption for each in plan.rounds):
            specs["captioner"] = self.captioner
        if self.graph or plan.needs_orchestrator:
            specs["orchestrator"] = self.orchestrator
        specs |= {f"subagents.{name}": spec for name, spec in self.subagents.items() if spec.model}
        specs["judge"] = self.judge if self.judge.kind == "llm" else None
        specs["gate.escalation"] = self.gate.escalation if self.gate else None
        return {name: self._in_family(spec) for name, spec in specs.items() if spec is not None}

    @property
    def prices(self) -> dict[str, Price]:
        """By table, the price of each model whose price is known."""
        return prices_of(self.model_specs())

    def _in_family(self, spec: ModelSpec) -> ModelSpec:
        if not (entries := matching(spec.model, self.families)):
            return spec
        return spec.model_copy(update={"family": merged([*entries, spec.family or Family()])})


class ScoreSettings(Settings):
    """The settings of `cusp score`. Those that a scenario has too mean the same here."""

    numbered_from: Literal[0, 1] | None = None  # None where the prompt lettered the options
    claims: bool = False  # check each row's reply, claim by claim, against its samples
    extract: bool = False  # compare free-form replies by their short answers
    answer_format: AnswerFormat = "auto"
    encoding: str | None = None
    min_valid: Samples = 1
    normalize: Literal["classes", "options"] = "classes"
    judge: JudgeSpec = JudgeSpec()
    fit: FitSetting = None
    aggregator: AggregatorSetting = "uniform"
    output_schema: SchemaSetting = None

    @model_validator(mode="after")
    def _model_has_a_use(self) -> Self:
        if self.judge.model and self.judge.kind == "exact":
            raise ValueError("the exact judge takes no model: add --judge nli or --judge llm")
        if self.claims and (self.extract or self.fit or self.output_schema):
            raise ValueError(
                "--claims reads whole replies: leave out --extract, --fit and --schema"
            )
        if self.judge.grades and self.judge.kind == "exact":
            raise ValueError("grading needs a judge: add --judge nli or --judge llm")
        if self.judge.kind == "llm" and not self.judge.model:
            raise ValueError("the llm judge needs a model: name it with --judge-model")
        return self
