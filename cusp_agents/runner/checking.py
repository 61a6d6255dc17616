"""`check`: a reply in hand, claim by claim."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from cusp_agents.calibration.gate import Gate
from cusp_agents.consensus.claims import round_from_replies
from cusp_agents.consensus.opinions import Samples, read_opinion, unwrap
from cusp_agents.errors import InputError
from cusp_agents.graph.intake import check_question
from cusp_agents.graph.team import Overrides, TeamSource
from cusp_agents.judges import Judge, close_judge, create_judge, wrap_judge
from cusp_agents.parts.claims import checked_reply, split_by_rule
from cusp_agents.parts.review import apply_decision
from cusp_agents.parts.scores import ClaimScore, claim_scores
from cusp_agents.plans import AGAINST_REPLIES
from cusp_agents.records import Question, Trace
from cusp_agents.runner.api import Asking, Images, answer_one, as_team
from cusp_agents.runner.observer import Observer
from cusp_agents.support.sync import run_sync


@dataclass(frozen=True)
class CheckResult:
    """A reply and the scores of its claims, in the order of the text.

    Attributes:
        doubt: That of the most doubtful claim; None if the claims could not be checked.
        degraded: Whether so much failed that a low doubt is no sign of confidence.
    """

    reply: str
    claims: list[ClaimScore]
    doubt: float | None
    degraded: bool
    trace: Trace = field(repr=False)

    @classmethod
    def of(cls, trace: Trace) -> Self:
        """Read the result from the trace of a check, or of a long answer."""
        answer = trace.team_answer
        reply = answer.text if answer else trace.question.reply
        doubt = answer.doubt if answer else None
        return cls(reply, claim_scores(trace), doubt, trace.health.degraded, trace)

    def gated(self, gate: Gate | str | Path, *, mark: bool = False) -> Self:
        """Apply a gate on claims that was calibrated on `cusp score --claims`.

        Args:
            mark: Mark the claims that it holds back in `kept`, in place of dropping them.
        """
        if (gate := Gate.load(gate)).scenario:
            raise InputError("the gate is a scenario's: name it in that scenario's [gate] table")
        return self.of(apply_decision(self.trace, gate.decide(self.trace), mark=mark))

    @property
    def kept(self) -> str:
        """What a gate leaves of the reply, which may be nothing. Without a gate, all of it."""
        return self.trace.answer.text if self.trace.answer else ""

    @property
    def doubtful(self) -> list[ClaimScore]:
        """The claims not to trust: all that are not supported."""
        return [claim for claim in self.claims if not claim.supported]

    @property
    def supported(self) -> bool:
        """Whether the reply was checked, and every claim of it is supported."""
        return bool(self.claims) and not self.doubtful


async def acheck(
    reply: str,
    question: str = "",
    image: Images = None,
    *,
    hint: str = "",
    scenario: TeamSource = "demo",
    overrides: Overrides = None,
    out: str | Path | None = None,
    observer: Observer | None = None,
    samples: Mapping[str, Samples] | None = None,
    judge: Judge | str | None = None,
) -> CheckResult:
    """Do what `check` does, in async code."""
    reply = checked_reply(unwrap(reply))
    if samples is None:
        if judge is not None:
            raise InputError("a team brings its own judge: leave out judge, or give samples")
        team = as_team(scenario, overrides, None).checking()
        asking = Asking(question, image, hint=hint, reply=reply)
        return CheckResult.of(await answer_one(team, asking, out, observer or Observer()))
    if image is not None or out is not None or overrides or scenario != "demo":
        raise InputError("samples take the place of a team: leave out scenario, image and out")
    asked = check_question(question, (), hint, (), reply=reply)
    return CheckResult.of(await _against_samples(asked, samples, judge))


async def _against_samples(
    question: Question, samples: Mapping[str, Samples], judge: Judge | str | None
) -> Trace:
    if not isinstance(samples, Mapping):
        raise InputError('samples must map each model to its replies, as in {"a": ["A cat."]}')
    opinions = [read_opinion(agent, given) for agent, given in samples.items()]
    claims = split_by_rule(question.reply)
    chosen = create_judge(judge) if isinstance(judge, str) else judge
    try:
        round_ = await round_from_replies(
            question.reply, claims, opinions, judge=wrap_judge(chosen), context=question.text
        )
    finally:
        await close_judge(chosen)
    return Trace(question=question, plan=AGAINST_REPLIES, rounds=[round_], answer=round_.answer)


def check(
    reply: str,
    question: str = "",
    image: Images = None,
    *,
    hint: str = "",
    scenario: TeamSource = "demo",
    overrides: Overrides = None,
    out: str | Path | None = None,
    observer: Observer | None = None,
    samples: Mapping[str, Samples] | None = None,
    judge: Judge | str | None = None,
) -> CheckResult:
    """Split a reply into claims, and give each its place, doubt, U, D and dissenters.

    A team cross-examines the claims. With `samples`, they are looked for in those replies instead.

    Args:
        reply: The text to check, or a LangChain message.
        question: What it answers.
        hint: What the members may go by beside the pictures, such as a document.
        samples: For each model, other replies to the same question. No team is called.
        judge: With `samples`, what finds support in other words, or its kind, such as "nli".

    The other arguments are those of `ask`.

    >>> others = {"a": ["A cat lies on a couch."], "b": ["There is a cat on a couch."]}
    >>> result = check("A cat and a dog are on a couch.", samples=others)
    >>> [(claim.text, claim.dissenters) for claim in result.doubtful]
    [('a dog', ['a', 'b'])]
    """
    return run_sync(
        acheck(
            reply,
            question,
            image,
            hint=hint,
            scenario=scenario,
            overrides=overrides,
            out=out,
            observer=observer,
            samples=samples,
            judge=judge,
        )
    )
