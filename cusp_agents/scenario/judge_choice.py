"""Choosing a team's judge, where its scenario names none."""

import math
from collections.abc import Mapping

from cusp_agents.records import Draw
from cusp_agents.scenario.model_specs import JudgeSpec, Profile, SubagentSpec
from cusp_agents.scenario.prices import is_local, prices_of
from cusp_agents.support.validation import suggest

_USUAL_CALL = Draw(input_tokens=500, output_tokens=100)


def choose_judge(
    judge: JudgeSpec, subagents: Mapping[str, SubagentSpec], profile: Profile
) -> JudgeSpec:
    """Fill in what `judge` leaves open, for a team of these `subagents`.

    The judge is the cheapest capable chat model among them. Without one, a team with embedded
    models gets the local judge, and any other none. What is filled in does not count as set, so
    the choice is made again whenever the team changes.
    """
    if "kind" in judge.model_fields_set and judge.kind != "llm":
        return judge
    if judge.model and judge.member not in subagents:
        return _filled(judge, kind="llm")
    if member := judge.member or cheapest_member(subagents, profile):
        return _member_as_judge(judge, member, subagents)
    if judge.kind != "llm" and any(each.backend == "embedded" for each in subagents.values()):
        return _filled(judge, kind="nli")
    if judge.grades and judge.kind == "exact":
        raise ValueError('no member can grade: set the judge\'s kind to "nli", or name a model')
    return judge


def is_capable(spec: SubagentSpec, profile: Profile) -> bool:
    """Say whether a subagent is a chat model that can be given a long list to work through."""
    is_small = spec.backend == "embedded" or (spec.profile or profile) == "small"
    return bool(spec.model) and not is_small


def cheapest_member(subagents: Mapping[str, SubagentSpec], profile: Profile) -> str | None:
    """Name the cheapest of the subagents that are capable chat models. Unpriced ones come last."""
    capable = {name: spec for name, spec in subagents.items() if is_capable(spec, profile)}
    prices = prices_of(capable)

    def price(name: str) -> float:
        if name in prices:
            return prices[name](_USUAL_CALL)
        return 0.0 if is_local(capable[name]) else math.inf

    return min(capable, key=price, default=None)


def _member_as_judge(
    judge: JudgeSpec, name: str, subagents: Mapping[str, SubagentSpec]
) -> JudgeSpec:
    models = [other for other, spec in subagents.items() if spec.model]
    if name not in models:
        raise ValueError(f"the member '{name}' is no model of the team; {suggest(name, models)}")
    member = subagents[name]
    role = {
        key: getattr(member, key)
        for key in ("max_tokens", "profile")
        if key not in judge.model_fields_set
    }
    return _filled(judge, kind="llm", member=name, **dict(member.connection()), **role)


def _filled(judge: JudgeSpec, **values: object) -> JudgeSpec:
    return JudgeSpec.model_construct(judge.model_fields_set, **{**dict(judge), **values})
