"""A line of a run's index, which finds a trace and lists a large run without reading its draws."""

from operator import not_
from typing import BinaryIO

from pydantic import Field, JsonValue
from pydantic_core import to_json

from cusp_agents.records import Pattern, Record, Round, Trace


class RoundSummary(Record):
    """A round's headline figures."""

    uncertainty: float | None = None
    conflict: float | None = None
    pattern: Pattern | None = None
    dissenters: list[str] = []
    probe_correct: bool | None = None


class Summary(Record):
    """A line of a run's index: where the trace is, and its headlines."""

    id: str
    position: int
    offset: int
    length: int
    text: str = ""  # the start of the question
    answer: str | None = None
    correct: bool | None = None
    unsettled: bool = Field(False, exclude_if=not_)  # why it is not correct
    selected: bool = False  # as in `Question`
    error: str | None = None
    failed_draws: int = 0  # samples that are in no class
    retryable: bool = False  # something failed that another attempt might mend
    action: str | None = None  # the gate's
    metadata: dict[str, JsonValue] = {}
    rounds: list[RoundSummary] = []
    degraded: bool = False
    fields: int = Field(0, exclude_if=not_)  # of a structured answer

    def is_in(self, traces: BinaryIO) -> bool:
        """Tell whether this question's line still begins and ends where the summary says."""
        if self.offset < 0 or self.length < 1:
            return False
        opening = b'{"question":{"id":%s,' % to_json(self.id)
        traces.seek(self.offset)
        begins = traces.read(len(opening)) == opening
        traces.seek(self.offset + self.length - 1)
        return begins and traces.read(1) == b"\n"


def _summarize_round(round_: Round) -> RoundSummary:
    scores, explanation = round_.scores, round_.explanation
    return RoundSummary(
        uncertainty=scores.uncertainty if scores else None,
        conflict=scores.conflict if scores else None,
        pattern=explanation.pattern if explanation else None,
        dissenters=explanation.dissenters if explanation else [],
        probe_correct=round_.probe.correct if round_.probe else None,
    )


def summarize(trace: Trace, offset: int, length: int) -> Summary:
    """Make the index line of a trace stored at `offset`."""
    opinions = [opinion for round_ in trace.rounds for opinion in round_.opinions]
    samples = [sample for opinion in opinions for sample in opinion.samples]
    replies = [trace.answer, *(r.probe for r in trace.rounds), *(o.main for o in opinions)]
    return Summary(
        id=trace.question.id,
        position=trace.position,
        offset=offset,
        length=length,
        text=trace.question.text[:200],
        answer=trace.answer.value if trace.answer else None,
        correct=trace.correct,
        unsettled=trace.answer is not None and trace.answer.graded_by == "unsettled",
        selected=trace.question.selected,
        error=trace.error,
        failed_draws=sum(sample.status != "ok" for sample in samples),
        retryable=trace.error is not None
        or any(round_.failed_verdicts for round_ in trace.rounds)
        or any(reply and reply.status == "failed" for reply in [*samples, *replies]),
        action=trace.decision.action if trace.decision else None,
        metadata=trace.question.metadata,
        rounds=[_summarize_round(round_) for round_ in trace.rounds],
        degraded=trace.health.degraded,
        fields=len(trace.rounds[-1].fields) if trace.rounds else 0,
    )
