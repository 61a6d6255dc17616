"""Judges: what decides whether two statements mean the same."""

from collections.abc import Callable

from cusp_agents.errors import ScenarioError
from cusp_agents.judges.base import Judge
from cusp_agents.judges.exact import ExactJudge
from cusp_agents.scenario import JudgeSpec
from cusp_agents.support.plugins import Registry
from cusp_agents.support.secrecy import withheld_option

JUDGES: Registry[Callable[[JudgeSpec], Judge]] = Registry(
    "judge",
    "cusp_agents.judges",
    {
        "exact": "cusp_agents.judges.exact:ExactJudge",
        "llm": "cusp_agents.judges.llm:LlmJudge",
        "nli": "cusp_agents.judges.nli:NliJudge",
    },
)


def prefiltered(judge: Judge, spec: JudgeSpec) -> Judge:
    """`judge` behind the embedding prefilter, if `spec` asks for one."""
    if spec.prefilter is None:
        return judge
    from cusp_agents.judges.prefilter import Prefiltered

    return Prefiltered(judge, spec)


def create_judge(spec: JudgeSpec | str) -> Judge:
    """The judge that a `[judge]` table, or just its kind, describes."""
    spec = JudgeSpec(kind=spec) if isinstance(spec, str) else spec
    if name := withheld_option(spec.options):
        raise ScenarioError(
            f"a run does not store the judge's option '{name}': "
            f"give it again with --set judge.options.{name}=VALUE"
        )
    return prefiltered(JUDGES.get(spec.kind)(spec), spec)


__all__ = ["JUDGES", "ExactJudge", "Judge", "create_judge"]
