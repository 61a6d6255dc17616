"""Labels as they are stored, and what they make of a trace. The trace on disk never changes."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, JsonValue

from cusp_agents.records import Question, Record, Trace
from cusp_agents.replies.grading import graded
from cusp_agents.store.files import stored_lines

LABELS_VERSION = 1

LabelSource = Literal["file", "selected", "interrupt"]


class Label(Record):
    """A change to one question's gold or fields.

    Attributes:
        answer: The gold option's index from 0, or the gold text. None leaves the gold as it is.
        accepted: Further golds of a free-form question, beside `answer`.
        withdrawn: Makes the question unlabelled.
        fields: Joins the question's metadata, where None removes one. "group" sets its group.
        source: "file" stands for all questions or a random sample of them. The others are no
            random sample: "selected" by someone's choice, "interrupt" because a gate asked.
        origin: The file, or whoever gave the label.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    version: int = LABELS_VERSION
    id: str
    answer: int | str | None = None
    accepted: list[str] = []
    withdrawn: bool = False
    fields: dict[str, JsonValue] = {}
    source: LabelSource = "file"
    origin: str = ""
    created: str = ""

    def fits(self, question: Question) -> bool:
        """Whether its gold, if it is an index or the question has options, names one of them."""
        if isinstance(self.answer, int):
            return 0 <= self.answer < len(question.choices)
        return self.answer is None or self.answer in question.choices or not question.choices

    def on(self, question: Question) -> Question:
        """`question` with this change."""
        metadata = question.metadata | self.fields
        changes: dict[str, object] = {
            "metadata": {k: v for k, v in metadata.items() if self.fields.get(k, "") is not None}
        }
        if "group" in self.fields:
            changes["group"] = None if (group := self.fields["group"]) is None else str(group)
        if self.withdrawn:
            changes |= {"answer": None, "accepted": [], "judged": {}, "selected": False}
        elif self.answer is not None:
            # A question that was in the random sample stays in it, whoever corrects its gold.
            outside = question.answer is None or question.selected
            changes["selected"] = outside and self.source != "file"
            if (self.answer, self.accepted) != (question.answer, question.accepted):
                changes |= {"answer": self.answer, "accepted": self.accepted, "judged": {}}
        return question.model_copy(update=changes)


def stored_labels(path: Path, report: Callable[[str], None]) -> Iterator[Label]:
    """The labels in the file `path`, oldest first. A damaged line is reported and passed over."""
    return stored_lines(path, Label, report, "give its label again")


def relabelled(trace: Trace, labels: Iterable[Label], report: Callable[[str], None]) -> Trace:
    """`trace` after these labels, graded again where its gold has changed."""
    before = question = trace.question
    for label in labels:
        if label.fits(question):
            question = label.on(question)
        else:
            report(f"a label of question {question.id} names none of its options")
    if (question.answer, question.accepted) == (before.answer, before.accepted):
        return trace.model_copy(
            update={"question": question.model_copy(update={"judged": before.judged})}
        )
    return graded(trace, question)
