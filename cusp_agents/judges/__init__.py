"""Judges: what decides whether two statements mean the same, where rules cannot tell."""

from collections.abc import Callable

from cusp_agents.errors import ScenarioError
from cusp_agents.judges.base import ExactJudge, Judge, close_judge
from cusp_agents.judges.wrappers import JournalledJudge, wrap_judge
from cusp_agents.scenario import JudgeSpec
from cusp_agents.support.plugins import Registry
from cusp_agents.support.secrecy import withheld_option

JUDGES: Registry[Callable[[JudgeSpec], Judge]] = Registry(
    "judge",
    "cusp_agents.judges",
    {
        "exact": "cusp_agents.judges.base:ExactJudge",
        "llm": "cusp_agents.judges.llm:LlmJudge",
        "nli": "cusp_agents.judges.local:NliJudge",
    },
)


def with_prefilter(judge: Judge, spec: JudgeSpec) -> Judge:
    """Put `judge` behind the embedding prefilter, if `spec` asks for one."""
    if spec.prefilter is None:
        return judge
    from cusp_agents.judges.local import PrefilteredJudge

    return PrefilteredJudge(judge, spec)


def create_judge(spec: JudgeSpec | str) -> Judge:
    """Create the judge that a `[judge]` table, or just its kind, describes."""
    spec = JudgeSpec(kind=spec) if isinstance(spec, str) else spec
    if name := withheld_option(spec.options):
        raise ScenarioError(
            f"a run does not store the judge's option '{name}': "
            f"give it again with --set judge.options.{name}=VALUE"
        )
    return with_prefilter(JUDGES.get(spec.kind)(spec), spec)


__all__ = [
    "JUDGES",
    "ExactJudge",
    "JournalledJudge",
    "Judge",
    "close_judge",
    "create_judge",
    "wrap_judge",
]
