"""What keys a cache's entries.

A *fingerprint* is a hash of the model behind a role, with all the settings that shape its replies.

A draw's key holds:
- the model: its backend, name, options and family; a function's source and constants;
- the weights' digest or, where a server gives none, its urls, as a name may be any model elsewhere;
- the request, with the images' bytes, and the temperature and seed;
- its place: the question, role, member, round and number, so that no draw is ever two samples.

A verdict's key holds the judge, its weights and the pair.
"""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from cusp_agents.backends.base import Sampling
from cusp_agents.cache.store import CacheEntry
from cusp_agents.records import Draw, ModelInfo, Slot, Verdict
from cusp_agents.scenario import JudgeSpec, ModelSpec, Scenario
from cusp_agents.store.identity import RunIdentity
from cusp_agents.support.secrecy import storable
from cusp_agents.support.seeds import fingerprint
from cusp_agents.support.sources import compiled_digest

_LASTING = ("ok", "cut_off", "refused")  # the others are faults, which another try may mend
# What a precision gives on a recent CPU. Where the hardware gives another, that is in the key.
_USUAL_ARITHMETIC = {"native": "bfloat16", "half": "bfloat16", "int8": "int8"}


def key_of(*parts: object) -> bytes:
    """Make a cache's key of these JSON values."""
    return bytes.fromhex(fingerprint(*parts))


@dataclass(frozen=True)
class CacheKey:
    """A request to one model. `call` is its key in the journal, which covers all that it says."""

    model_fingerprint: str
    model: str
    call: str
    slot: Slot

    def keys(self, samplings: Sequence[Sampling]) -> dict[int, bytes]:
        """Give each draw's key, by number. They begin alike, and so lie together on disk.

        The question, role, member, round and number are all in it, so no draw is two samples.
        A judge's reply is no sample: its seed follows from its prompt, and any question may use it.
        """
        judge = self.slot.role == "judge"
        start = key_of(self.model_fingerprint, self.call, None if judge else self.slot.item)
        ends = {s.number: (float(s.temperature), None if judge else s.seed) for s in samplings}
        return {number: start + key_of(number, *end)[:8] for number, end in ends.items()}

    def entries(self, samplings: Sequence[Sampling], draws: Mapping[int, Draw]) -> list[CacheEntry]:
        """Make entries of those `draws` that have arrived and are worth keeping."""
        return [
            CacheEntry(key, "draw", self.model, draws[n].model_dump_json(exclude_defaults=True))
            for n, key in self.keys(samplings).items()
            if n in draws and draws[n].status in _LASTING
        ]


def verdict_entries(
    digest: str, judge: str, context: str, verdicts: Sequence[Verdict]
) -> list[CacheEntry]:
    """Make entries of the verdicts worth keeping. `digest` is the judge's fingerprint."""
    return [
        CacheEntry(
            key_of(digest, context, verdict.premise, verdict.hypothesis),
            "verdict",
            judge,
            verdict.model_dump_json(exclude_defaults=True),
        )
        for verdict in verdicts
        if verdict.entails is not None
    ]


def _files(name: str) -> Iterator[tuple[str, int, int]]:
    for file in sorted(Path(name).expanduser().glob("*")):
        yield file.name, file.stat().st_size, file.stat().st_mtime_ns


def _weights(spec: ModelSpec, info: ModelInfo) -> object:
    """The digest; or where there is none, the place, as one name may be any model elsewhere."""
    if info.revision:
        return info.revision
    return list(_files(info.model)) if info.backend == "embedded" else sorted(spec.url)


def _is_runnable(part: object) -> bool:
    from langchain_core.runnables import Runnable  # slow, and `cusp score` has no use for it

    return isinstance(part, Runnable)


def _own_settings(part: object) -> object:
    """What a LangChain model and its wrappers keep to themselves: endpoint, sampler, tools."""
    if _is_runnable(part) and isinstance(part, BaseModel):
        from langchain_core.language_models import BaseChatModel

        common = {*BaseChatModel.model_fields, "config"}  # callbacks, tags and the like
        own = {name: value for name, value in part if name not in common}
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
        if "<" in target.__qualname__:  # a lambda, or a local function
            values.append(target.__defaults__)
    else:
        values = [*getattr(getattr(target, "__self__", target), "__dict__", {}).items()]
    return [repr(value) for value in values if _is_constant(value)]


def function_fingerprint(
    code: str | None, target: object = None, *, given: bool = False
) -> str | None:
    """Hash a function's source, and what it is bound to.

    None where a change could go unseen: with no source, or in a runnable, which may hold models.
    """
    if code is None or _is_runnable(target):
        return None
    # A module that was edited after its import still runs the old code.
    running = compiled_digest(target.__code__) if given and inspect.isfunction(target) else None
    return fingerprint("function", code, _bound(target), running)


def model_fingerprint(
    spec: ModelSpec, info: ModelInfo, code: str | None, given: object = None
) -> str:
    """Hash the model, its weights, its options, its family's quirks and any user's `code`."""
    settings = RunIdentity.of(spec.connection().model_copy(update={"family": None})).settings
    unshaping = {"ignores", "cache_breakpoints"}
    quirks = spec.quirks().model_dump(mode="json", exclude_defaults=True, exclude=unshaping)
    named = [info.backend, info.model, _weights(spec, info)]
    if (settings.get("options.precision"), info.arithmetic) == ("native", "float32"):
        del settings["options.precision"]  # on such a CPU it is "auto", and shares its draws
    usual = _USUAL_ARITHMETIC.get(str(settings.get("options.precision")), "float32")
    if info.arithmetic not in ("", usual):
        named.append(info.arithmetic)
    own = _own_settings(given) if _is_runnable(given) else None
    return fingerprint(named, storable(settings), quirks, code, own)


def judge_fingerprint(
    spec: JudgeSpec, name: str, info: ModelInfo | None, code: str | None
) -> str | None:
    """Hash what makes a judge's verdicts. None for the llm judge, whose draws are cached."""
    if spec.kind == "llm":
        return None
    model = model_fingerprint(spec, info or ModelInfo(backend="python", model=name), code)
    return fingerprint("judge", name, spec.kind, spec.threshold, model)


def trial_key(scenario: Scenario, table: str, model: str, images: bool, choices: bool) -> bytes:
    """Make the key that notes a passed trial, for the model with the fingerprint `model`."""
    spec, plan = scenario.model_specs()[table], scenario.plan
    role = [getattr(spec, name, None) for name in ("max_tokens", "form", "answers")]
    if plan.output_schema:
        role.append(plan.output_schema)
    profile = getattr(spec, "profile", None) or scenario.profile
    kinds = sorted({(each.asks, each.classes, each.opinions) for each in plan.rounds})
    return key_of("trial", model, table, role, profile, kinds, plan.answer_by, (images, choices))
