"""Labels: changes to a run's golds, grades and fields. The traces on disk never change."""

import json
from collections.abc import Callable, Iterator, Sequence
from operator import not_
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, Field, JsonValue

from cusp_agents.errors import RunError
from cusp_agents.parts.grading import graded
from cusp_agents.records import Question, Record, Trace
from cusp_agents.records.traces import GoldKind
from cusp_agents.support.outputs import replacing

LABELS_VERSION = 1
_GRADING_FIELDS = ("unit", "precision", "date_order")

LabelSource = Literal["file", "selected", "interrupt"]


class Label(Record):
    """A change to one question's gold, grades or fields.

    Attributes:
        answer: The gold option's index from 0, or the gold text. None leaves the gold as it is.
        accepted: Further golds of a free-form question, beside `answer`.
        gold_kind: How a gold of several items is met, as in `Question`.
        settled: Whether each of these answers is right. It holds until the gold changes.
        corrections: A person's values for fields of the team's object, by name. They are no golds.
        withdrawn: Makes the question unlabelled.
        fields: Joins the question's metadata, where None removes one. "group" sets its group.
        source: "file" stands for all questions or a random sample of them. The others are no
            random sample: "selected" by someone's choice, "interrupt" because a gate asked.
        origin: The file, or whoever gave the label.
        undoes: Takes back the question's labels of this origin, and changes nothing else.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    version: int = LABELS_VERSION
    id: str
    answer: int | str | None = None
    accepted: list[str] = []
    gold_kind: GoldKind | None = Field(None, exclude_if=not_)
    settled: dict[str, bool] = Field({}, exclude_if=not_)
    corrections: dict[str, JsonValue] = Field({}, exclude_if=not_)
    withdrawn: bool = False
    fields: dict[str, JsonValue] = {}
    source: LabelSource = "file"
    origin: str = ""
    undoes: str = Field("", exclude_if=not_)
    created: str = ""

    def fits(self, question: Question) -> bool:
        """Whether its gold, if it is an index or the question has options, names one of them."""
        if isinstance(self.answer, int):
            return 0 <= self.answer < len(question.choices)
        return self.answer is None or self.answer in question.choices or not question.choices

    def on(self, question: Question) -> Question:
        """Return `question` with this change."""
        metadata = question.metadata | self.fields
        changes: dict[str, object] = {
            "metadata": {k: v for k, v in metadata.items() if self.fields.get(k, "") is not None},
            "settled": question.settled | self.settled,
            "corrections": question.corrections | self.corrections,
        }
        if "group" in self.fields:
            changes["group"] = None if (group := self.fields["group"]) is None else str(group)
        if self.withdrawn:
            changes |= {"answer": None, "accepted": [], "gold_kind": None, "selected": False}
            changes |= {"judged": {}, "settled": {}}
        elif self.answer is not None:
            # A question that was in the random sample stays in it, whoever corrects its gold.
            outside = question.answer is None or question.selected
            changes["selected"] = outside and self.source != "file"
            gold = {"answer": self.answer, "accepted": self.accepted, "gold_kind": self.gold_kind}
            if any(getattr(question, name) != value for name, value in gold.items()):
                changes |= {**gold, "judged": {}, "settled": self.settled}
        return question.model_copy(update=changes)


def standing_labels(labels: Sequence[Label]) -> list[Label]:
    """List those of one question's labels that were not taken back."""
    undone = {label.undoes for label in labels if label.undoes}
    return [label for label in labels if not label.undoes and label.origin not in undone]


def apply_labels(trace: Trace, labels: Sequence[Label], report: Callable[[str], None]) -> Trace:
    """Return `trace` after these labels, graded again if they change what it is graded by."""
    before = question = trace.question
    for label in standing_labels(labels):
        if label.fits(question):
            question = label.on(question)
        else:
            report(f"a label of question {question.id} names none of its options")
    if _gold_of(question) == _gold_of(before):
        question = question.model_copy(update={"judged": before.judged})
        if question.settled == before.settled:
            return trace.model_copy(update={"question": question})
    return graded(trace, question)


def _gold_of(question: Question) -> tuple[object, ...]:
    fields = map(question.metadata.get, _GRADING_FIELDS)
    return question.answer, question.accepted, question.gold_kind, *fields


def read_labels(path: Path, report: Callable[[str], None]) -> Iterator[Label]:
    """Read the labels in `path`, oldest first. A damaged line is reported and passed over.

    The file is only ever replaced whole, so an unfinished last line is damage too.
    """
    for number, line in enumerate(_content(path).splitlines(), 1):
        if not line.strip():
            continue
        try:
            values = json.loads(line)
            if (version := values["version"]) <= LABELS_VERSION:
                yield Label.model_validate(values)
                continue
        except (ValueError, KeyError, TypeError, RecursionError):
            report(f"line {number} of {path.name} is damaged: remove it, and give its label again")
            continue
        raise RunError(
            f"{path} has labels of version {version}, and this release reads up to "
            f"{LABELS_VERSION}: upgrade cusp-agents"
        )


def append_labels(path: Path, labels: Sequence[Label]) -> None:
    """Add all of `labels` to `path`, or none if the disk fills. The caller holds the lock."""
    lines = [*_content(path).splitlines(), *(one.model_dump_json().encode() for one in labels)]
    with replacing(path) as file:
        file.buffer.writelines(line + b"\n" for line in lines)


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
