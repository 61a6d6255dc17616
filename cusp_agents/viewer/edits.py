"""What a person does in the page, turned into the rows that `cusp label` takes."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from cusp_agents.errors import InputError
from cusp_agents.evaluation.labelling import label, undo_labels
from cusp_agents.parts.matching import pair_items
from cusp_agents.parts.objects import ABSENT, Json, field_name, json_object
from cusp_agents.parts.paths import Path, path_of, value_at, with_value
from cusp_agents.parts.review import confirmation, read_corrections
from cusp_agents.records import Record, Trace
from cusp_agents.store import Run
from cusp_agents.store.labels import LabelSource


class Edit(Record):
    """One change to one question. Sending it twice does no more than sending it once.

    Attributes:
        key: The page's name for it, by which "undo" takes it back.
        action: "gold" sets the gold, and "withdraw" removes it. "grade" settles whether the team
            is `right`, and "claim" whether a claim is. "review" gives a held-back field's value.
        field: The part of the answer that it is about, if any.
        answer: An option's index from 0, or a text. For a field, None confirms the team's value.
        fields: The golds of several fields, by name.
        random: Whether the question was drawn for a random sample, and not chosen.
    """

    key: str = Field(pattern=r"^[\w-]{8,64}$")
    id: str
    action: Literal["gold", "withdraw", "grade", "claim", "review", "undo"]
    field: str = ""
    answer: int | str | None = None
    fields: dict[str, str] = {}
    right: bool = False
    random: bool = False


class Saved(Record):
    """Says that an edit is on disk."""

    notes: list[str]


def apply_edit(run: Run, trace: Trace, edit: Edit) -> Saved:
    """Store an edit of the question of `trace`, or raise an `InputError` and store nothing."""
    origin = f"the viewer ({edit.key})"
    if edit.action == "undo":
        return Saved(notes=undo_labels(run, edit.id, origin))
    is_waiting = trace.decision is not None and trace.decision.action == "ask" and not trace.answer
    source: LabelSource = "interrupt" if is_waiting else "selected"
    if edit.random:
        source = "file"
    done = label(
        run,
        [{"id": edit.id, **_columns(trace, edit)}],
        source=source,
        answer_format="index0" if isinstance(edit.answer, int) else "auto",
        withdraw_blank=edit.action == "withdraw",
        origin=origin,
    )
    if edit.action == "gold" and trace.question.answer is None and not done.added:
        raise InputError(f"{edit.answer or ''!r} reads as no answer: put it in other words")
    return Saved(notes=done.notes)


def _columns(trace: Trace, edit: Edit) -> dict[str, object]:
    if edit.action == "withdraw":
        return {"answer": ""}
    if edit.action == "grade":
        return {"field": edit.field, "reply": "", "correct": edit.right}
    if edit.action == "claim":
        return {"field": edit.field, "answer": "yes" if edit.right else "no"}
    if edit.action == "review":
        return {"field": edit.field, "correction": edit.answer, "confirmed": edit.answer is None}
    if edit.field:
        given = confirmation(trace, edit.field) if edit.answer is None else edit.answer
        return {"answer": _with_golds(trace, {edit.field: given})}
    return {"answer": _with_golds(trace, edit.fields) if edit.fields else edit.answer}


def _with_golds(trace: Trace, given: Mapping[str, Any]) -> Json:
    """Put the golds of some fields into the gold object. The others stay as they are."""
    gold: Json = json_object(trace.question.answer) or {}
    proposed = json_object(trace.team_answer and trace.team_answer.text) or {}
    for name, value in read_corrections(trace, given, whole=False).items():
        path = _place_in_gold(path_of(name), proposed, gold)
        if value == ABSENT and path and isinstance(path[-1], int):
            raise InputError("to remove an item from the gold, give its whole list")
        gold = with_value(gold, path, None if value == ABSENT else value)
    return gold


def _place_in_gold(path: Path, proposed: Json, gold: Json) -> Path:
    """Follow a field of the team's object into the gold, whose lists may be in another order."""
    place: Path = ()
    name = ""
    for length, step in enumerate(path):
        own = step
        if isinstance(step, int):
            if not isinstance(items := value_at(gold, place), list):
                raise InputError(f"an item is graded by its whole list: first give that of {name}")
            partners = dict(enumerate(pair_items(value_at(proposed, path[:length]) or [], items)))
            own = len(items) if (partner := partners.get(step)) is None else partner
        place, name = (*place, own), field_name(name, step)
    return place
