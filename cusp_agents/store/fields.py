"""A run of structured answers, read as a run whose questions are the fields."""

from functools import cached_property, lru_cache

from cusp_agents.records import Trace
from cusp_agents.replies.fielded import field_traces
from cusp_agents.store.independence import independent_groups
from cusp_agents.store.reader import Run
from cusp_agents.store.summary import Summary, summarize


def is_structured(run: Run) -> bool:
    """Whether any of a run's answers has fields."""
    return any(summary.fields for summary in run.summaries())


class FieldRun(Run):
    """The fields of `whole`. Those of one independent question are one group."""

    def __init__(self, whole: Run) -> None:
        super().__init__(whole.path)
        self.whole = whole
        self._groups = independent_groups(whole)
        self._at = {summary.offset: summary for summary in whole.summaries()}
        self._fields = lru_cache(maxsize=8)(self._read_fields)

    def _read_fields(self, offset: int) -> dict[str, Trace]:
        if (trace := self.whole.read(self._at[offset])) is None:
            return {}
        found, spent = {}, {"usage": trace.usage, "seconds": trace.seconds}
        for each in field_traces(trace).values() or [trace]:
            question = each.question.model_copy(update={"group": self._groups[trace.question.id]})
            found[question.id] = each.model_copy(update={"question": question, **spent})
            spent = {}  # the first field bears it all
        return found

    @cached_property
    def _summaries(self) -> dict[str, Summary]:
        return {
            id: summarize(trace, offset, summary.length)
            for offset, summary in self._at.items()
            for id, trace in self._fields(offset).items()
        }

    def read(self, summary: Summary) -> Trace | None:
        return self._fields(summary.offset).get(summary.id)

    def shortfalls(self) -> list[str]:
        return self.whole.shortfalls()

    @property
    def headline(self) -> str:
        """What is counted, and how the whole objects fared."""
        answers = (t.decision.proposed or t.answer if t.decision else t.answer for t in self.whole)
        labelled = sum(summary.correct is not None for summary in self.whole.summaries())
        right = sum(bool(answer and answer.correct) for answer in answers)
        wholly = f" {right:,} of {labelled:,} labelled objects are right in every field."
        return (
            f"Each of the {len(self):,} fields of {len(self.whole):,} objects counts as a question "
            f"here, and intervals resample the objects.{wholly * bool(labelled)}"
        )
