"""`label`: golds, grades and fields from a file, matched to a run's questions."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from cusp_agents.calibration.gate import Gate
from cusp_agents.datasets.answers import PUT_IN_ORDER, SELECT_ALL, AnswerKey, AnswerSurvey
from cusp_agents.datasets.base import Draft, Row, Source
from cusp_agents.datasets.cells import SPELT_MISSING, as_text, is_blank
from cusp_agents.datasets.fields import NAMES, draft, part_of, plain_fields, row_id
from cusp_agents.datasets.frames import read_objects
from cusp_agents.datasets.loading import DATASETS, Data, format_of
from cusp_agents.datasets.options import split_options
from cusp_agents.datasets.tables import NoHeader
from cusp_agents.datasets.text import json_document
from cusp_agents.errors import DataError, InputError, ScenarioError
from cusp_agents.parts.claim_golds import FALSE_CLAIMS, gold_of_false_claims, with_verdicts
from cusp_agents.parts.grading import field_key
from cusp_agents.parts.review import confirmation, is_structured, read_corrections
from cusp_agents.records import Question, Record, Trace
from cusp_agents.replies import LETTERS
from cusp_agents.scenario.specs import AnswerFormat, DataSpec
from cusp_agents.store import Label, Run, add_labels, as_run
from cusp_agents.store.independence import could_be_same
from cusp_agents.store.labels import LabelSource, standing_labels
from cusp_agents.support.text import one_line, spreadsheet_cell, unescaped_cell

_VERDICTS = dict.fromkeys(("yes", "y", "true", "1", "x", "ok", "right", "correct"), True)
_VERDICTS |= dict.fromkeys(("no", "n", "false", "0", "wrong", "incorrect"), False)
_NOT_IN_DRAFTS = ("correction", FALSE_CLAIMS)


class Correction(Record):
    """A gold that was replaced, or withdrawn if `now` is None."""

    id: str
    was: str | None
    now: str | None


class Labelled(Record):
    """What `label` did. `unknown` holds the ids that are no finished question of the run."""

    added: int
    corrected: list[Correction]
    settled: int = 0
    reviewed: int = 0  # fields that were corrected or confirmed
    fields: int
    unchanged: int
    unknown: list[str]
    notes: list[str]


@dataclass(frozen=True)
class _Row:
    """One row of labels. The text and options of `draft` are empty unless the row repeats them."""

    place: str
    id: str
    draft: Draft
    given: dict[str, object]  # by their plain names
    source: LabelSource | None = None  # where the row itself shows how it was picked

    @property
    def grades(self) -> bool:
        """Whether it says if a reply is right, and not what the gold is."""
        return {"reply", "correct"} <= self.given.keys() and not self.has_answer

    @property
    def reviews(self) -> bool:
        """Whether it is a row of the sheet of `cusp export --review`."""
        return {"field", "correction"} <= self.given.keys() and not self.has_answer

    @property
    def subject(self) -> tuple[str, ...]:
        """What it is about. Two rows about one thing must agree."""
        columns = ["reply", "field"] if self.grades else ["field"]
        return self.id, *columns, *(str(self.given.get(column)) for column in columns)

    @property
    def has_answer(self) -> bool:
        """Whether it has a field for the gold, though that may be blank."""
        return any(name in self.given for name in NAMES["answer"])


def label(
    run: Run | str | Path,
    labels: Data,
    *,
    source: LabelSource = "file",
    answer_format: AnswerFormat = "auto",
    withdraw_blank: bool = False,
    origin: str = "",
) -> Labelled:
    """Add or correct a run's golds, grades and fields. One bad row, and nothing is changed.

    Args:
        labels: A file, a list of dicts or a data frame, whose rows have an `id`.
        source: "selected" if these questions are no random sample of the run's.
        withdraw_blank: A blank answer makes its question unlabelled, in place of leaving it be.
        origin: The name by which `undo_labels` knows these labels. By default it is the file's.
    """
    run = as_run(run)
    if not origin:
        origin = str(labels) if isinstance(labels, str | Path) else f"a {type(labels).__name__}"
    file = _open(labels)
    # An id such as -5 comes back from one of our own CSV files with its escape.
    ids = {spreadsheet_cell(each.id): each.id for each in run.summaries()}
    rows = [replace(row, id=ids.get(row.id, row.id)) for row in _read_rows(file)]
    questions = _questions(run, rows, origin)
    known, of_claims = _on_claims([row for row in rows if row.id in questions], run, source)
    known, wanted = _reviewed(known, run, origin)
    wanted += [each.model_copy(update={"origin": origin}) for each in of_claims]
    key = _key(run, [_in_context(row, questions[row.id]) for row in known], answer_format)
    for row in known:
        try:
            change = _grade(row, run) if row.grades else _gold(row, questions[row.id], key)
        except DataError as error:
            remedy = str(error).replace("set answer_format to", "give --answer-format")
            raise DataError(f"{row.place}: {remedy}") from None
        blank = withdraw_blank and row.has_answer and change.answer is None
        own = row.source or source
        wanted.append(
            change.model_copy(update={"source": own, "origin": origin, "withdrawn": blank})
        )
    after = dict[str, Question]()
    for added in add_labels(run, wanted):
        after[added.id] = added.on(after.get(added.id, questions[added.id]))
    pairs = [(questions[id], new) for id, new in after.items() if new != questions[id]]
    again = "repeat this with --answer-format"
    done = Labelled(
        added=sum(old.answer is None and new.answer is not None for old, new in pairs),
        corrected=[
            Correction(id=old.id, was=_golds(old), now=_golds(new))
            for old, new in pairs
            if old.answer is not None and _golds(old) != _golds(new)
        ],
        settled=sum(len(new.settled.items() - old.settled.items()) for old, new in pairs),
        reviewed=sum(
            old.corrections.get(name, ...) != value
            for old, new in pairs
            for name, value in new.corrections.items()
        ),
        fields=sum(old.metadata != new.metadata for old, new in pairs),
        unchanged=len(questions) - len(pairs),
        unknown=list(dict.fromkeys(row.id for row in rows if row.id not in questions)),
        notes=[*file.notes, *(note.replace("set answer_format to", again) for note in key.notes)],
    )
    if done.corrected or done.settled:
        done.notes.extend(_stop_gate(run))
    return done


def undo_labels(run: Run | str | Path, item: str, origin: str) -> list[str]:
    """Take back the labels that `origin` gave a question. Return notes for the user."""
    run = as_run(run)
    if not any(each.origin == origin for each in standing_labels(run.labels.get(item, []))):
        return []
    add_labels(run, [Label(id=item, undoes=origin)])
    return _stop_gate(run)


def _stop_gate(run: Run) -> list[str]:
    """Mark the file of the run's gate, which may be copied, if a correction has made it void."""
    path = run.path / "gate.json"
    with suppress(ScenarioError):  # the run has no gate
        gate = Gate.load(path)
        unknown_basis = "labels of its run were corrected: calibrate again"
        if reason := gate.why_void() or (gate.basis is None and unknown_basis):
            gate.revoke(reason)
            return [f"{path} accepts nothing, since {reason}"]
    return []


def unsettled_rows(run: Run | str | Path) -> Iterator[dict[str, str]]:
    """List the team's answers that nothing could grade, as rows for `label` to fill in."""
    for trace in as_run(run):
        if (answer := trace.team_answer) and answer.graded_by == "unsettled":
            yield {
                "id": trace.question.id,
                "asked": trace.question.text,
                "expected": _golds(trace.question) or "",
                "reply": answer.value or "",
                "correct": "",
            }


def _open(labels: Data) -> Source:
    """Open a file in any format of data sets, or one such as {"q1": "B"}."""
    if not isinstance(labels, str | Path):
        return read_objects(labels, DataSpec(path=f"the {type(labels).__name__}"))
    # A header that has an id, under any of its names, needs no question.
    spec = DataSpec().model_copy(update={"columns": {"id": list(NAMES["id"])}})
    path = Path(labels).expanduser()
    form = format_of(path, spec)
    document = json_document(path) if form == "json" else None
    if isinstance(document, dict) and not any(
        isinstance(value, dict | list) for value in document.values()
    ):
        by_id = [{"id": id, "answer": answer} for id, answer in document.items()]
        rows = [Row(str(path), row) for row in ([document] if "id" in document else by_id)]
        return Source([path], lambda: iter(rows), path.parent)
    try:
        return DATASETS.get(form)(path, spec)
    except NoHeader:
        raise DataError(f"{path} has no header with a column 'id': add one") from None


def _read_rows(file: Source) -> Iterator[_Row]:
    """Read each row once. Two that differ about one thing are refused."""
    seen: dict[tuple[str, ...], _Row] = {}
    for number, raw in enumerate(file.rows(), 1):
        try:
            row = _read_row(raw, f"row-{number}")
            first = seen.setdefault(row.subject, row)
            if first is row:
                yield row
            elif first.draft != row.draft or any(
                first.given.get(name) != row.given.get(name) for name in _NOT_IN_DRAFTS
            ):
                raise DataError(f"{row.id!r} is also at {first.place}: keep one")
        except DataError as error:
            raise DataError(f"{raw.place}: {error}") from None


def _read_row(row: Row, fallback_id: str) -> _Row:
    given = {k: v for k, v in plain_fields(row.fields).items() if part_of(k) != "image"}
    given.pop("asked", None)  # in our own sheets, only for the person to read
    parts = draft(replace(row, fields=given, text_in_image=True))
    # A data set's rows without ids are named by their places, which their texts then confirm.
    if not (id := row_id(row) or (parts.text and fallback_id)):
        raise DataError("the row has no id: give it in a field named 'id'")
    if "answer" in given and not given.keys().isdisjoint(("expected", "gold")):
        raise DataError(
            "'answer' may be the team's, as in an export: keep only the golds, named 'answer'"
        )
    return _Row(row.place, id, parts, given)


def _questions(run: Run, rows: list[_Row], origin: str) -> dict[str, Question]:
    """Find the run's questions that `rows` name."""
    ids = dict.fromkeys(row.id for row in rows)
    traces = (run.read(summary) for summary in run.summaries() if summary.id in ids)
    if questions := {trace.question.id: trace.question for trace in traces if trace}:
        return questions
    theirs, ours = [*ids][:3], [summary.id for summary in run.summaries()[:3]]
    raise DataError(
        f"no id in {origin} (such as {theirs}) is a finished question of {run.path} "
        f"(such as {ours}): use the run's ids"
    )


def _in_context(row: _Row, question: Question) -> Draft:
    """Give the row's gold the text and the options that its question had in the data."""
    text, choices, answer = question.text, question.choices, row.draft.answer
    if text.endswith((SELECT_ALL, PUT_IN_ORDER)):
        text, choices = split_options(text.rpartition("\n")[0], "A") or (text, [])
    if isinstance(answer, str) and answer.strip() in SPELT_MISSING.difference(choices):
        answer = None
    return replace(row.draft, text=text, choices=choices, answer=answer)


def _key(run: Run, drafts: list[Draft], stated: AnswerFormat) -> AnswerKey:
    """Read golds as the file shows, and where it cannot show, as the run's data was read."""
    if any(summary.fields for summary in run.summaries()):
        return AnswerKey("object")
    data = run.manifest.setting("data")
    settings = data if isinstance(data, dict) else run.manifest.scoring
    own = cast(AnswerFormat, settings.get("answer_format"))
    if stated == "auto" and own in ("set", "sequence", "box", "yes_no"):
        stated = own
    survey = AnswerSurvey(stated)
    for each in drafts:
        survey.add(each)
    key = survey.key(options_in_file=not settings.get("choices"))
    if stated == "auto" and (own == "index0" or own == "index1"):
        return AnswerKey("auto", own, date_order=key.date_order)
    return key


def _gold(row: _Row, question: Question, key: AnswerKey) -> Label:
    ours, theirs = _in_context(row, question), row.draft
    if split := not theirs.choices and ours.choices and split_options(theirs.text, "A"):
        theirs = replace(theirs, text=split[0], choices=split[1])
    same_text = could_be_same(*(Question(id="", text=each.text) for each in (ours, theirs)))
    if not same_text or [*map(one_line, theirs.choices)] not in (
        [],
        [*map(one_line, ours.choices)],
    ):
        raise DataError(
            f"the run's question {row.id!r} has another text or other options: "
            "give the labels of this run's data"
        )
    gold = replace(key, select_all=ours.choices != question.choices).gold(ours)
    if gold.kind and question.choices:
        raise DataError("the answer names several options, but the team was asked for one")
    fields = dict(ours.metadata)
    if ours.group:
        fields["group"] = ours.group
    if key.date_order and gold.answer is not None:
        fields.setdefault("date_order", key.date_order)
    return Label(
        id=row.id,
        answer=gold.answer,
        accepted=list(gold.accepted),
        gold_kind=gold.kind,
        fields=fields,
    )


def _on_claims(rows: list[_Row], run: Run, source: LabelSource) -> tuple[list[_Row], list[Label]]:
    """Read the rows that say which claims of a reply are true, and return the others."""
    others, by_id = list[_Row](), defaultdict[str, list[_Row]](list)
    for row in rows:
        names_claim = str(row.given.get("field")).startswith("claims[")
        (by_id[row.id] if names_claim or FALSE_CLAIMS in row.given else others).append(row)
    labels = []
    for id, own in by_id.items():
        trace, gold = run.trace(id), None
        if is_structured(trace) and not any(FALSE_CLAIMS in row.given for row in own):
            others += own
            continue
        for row in own:
            try:
                gold = _claims_gold(row, trace) or gold
            except InputError as error:
                raise DataError(f"{row.place}: {error}") from None
            question = trace.question.model_copy(update={"answer": gold or trace.question.answer})
            trace = trace.model_copy(update={"question": question})
        is_picked = any(row.reviews for row in own)
        labels.append(Label(id=id, answer=gold, source="selected" if is_picked else source))
    return others, labels


def _claims_gold(row: _Row, trace: Trace) -> str | None:
    """Give the reply's gold with one row's verdicts, or None if the row is left blank."""
    if (answer := trace.team_answer) is None or not answer.claims:
        raise InputError(f"question {row.id!r} has no reply that was checked: remove the row")
    if (false := row.given.get(FALSE_CLAIMS)) == [] or not is_blank(false):
        with suppress(ValueError, TypeError, RecursionError):  # a table's cell holds it as JSON
            false = json.loads(cast(str, false))
        return gold_of_false_claims(false, answer.text, answer.claims)
    if row.reviews and not is_blank(row.given["correction"]):
        raise InputError("a claim takes no correction: write yes or no under 'confirmed'")
    verdict = _verdict(row, "confirmed" if row.reviews else "answer")
    return None if verdict is None else with_verdicts(trace, {str(row.given["field"]): verdict})


def _reviewed(rows: list[_Row], run: Run, origin: str) -> tuple[list[_Row], list[Label]]:
    """Read a review's rows: those of fields into labels, and the others into rows of golds."""
    others = [row for row in rows if not row.reviews]
    by_id: dict[str, list[_Row]] = defaultdict(list)
    for row in rows:
        if row.reviews and not all(is_blank(row.given.get(k)) for k in ("correction", "confirmed")):
            by_id[row.id].append(row)
    labels = []
    for id, own in by_id.items():
        trace, given = run.trace(id), dict[str, object]()
        try:
            for row in own:
                given |= (one := _correction(row, trace))
                if is_structured(trace):  # each by itself, so that a fault gets its own line
                    read_corrections(trace, one, whole=False)
            corrections = read_corrections(trace, given) if is_structured(trace) else None
        except InputError as error:
            raise DataError(f"{row.place}: {error}") from None
        if corrections is not None:
            labels.append(Label(id=id, corrections=corrections, source="selected", origin=origin))
        else:
            others += [
                replace(row, draft=Draft(answer=value), source="selected")
                for value in given.values()
            ]
    return others, labels


def _correction(row: _Row, trace: Trace) -> dict[str, object]:
    """Read one field's new value, or its old one if that is confirmed."""
    name, value = unescaped_cell(as_text(row.given["field"], "the field")), row.given["correction"]
    confirmed = _verdict(row, "confirmed")
    if not is_blank(value):
        return {name: unescaped_cell(value.strip()) if isinstance(value, str) else value}
    if not confirmed:
        return {}
    if is_structured(trace):
        return {name: confirmation(trace, name)}
    if (answer := trace.team_answer) is None or answer.value is None:
        raise DataError("the team has no answer to confirm: give one")
    return {name: answer.value if answer.choice is None else f"({LETTERS[answer.choice]})"}


def _verdict(row: _Row, column: str) -> bool | None:
    verdict = as_text(row.given.get(column), repr(column)).casefold()
    if verdict and verdict not in _VERDICTS:
        raise DataError(f"{column!r} is {verdict[:40]!r}: write yes or no")
    return _VERDICTS.get(verdict)


def _grade(row: _Row, run: Run) -> Label:
    """Read a person's verdict on a reply. A blank reply is the team's answer or field."""
    if (verdict := _verdict(row, "correct")) is None:
        return Label(id=row.id)
    trace, reply = run.trace(row.id), one_line(as_text(row.given["reply"], "the reply"))
    if trace.question.answer is None:
        raise DataError(f"question {row.id!r} has no gold: give it an 'answer' first")
    if is_structured(trace) and not is_blank(name := row.given.get("field")):
        return Label(
            id=row.id, settled={field_key(str(name), confirmation(trace, str(name))): verdict}
        )
    for answer in _answers(trace):
        if reply in ("", one_line(answer), one_line(spreadsheet_cell(answer))):
            return Label(id=row.id, settled={answer: verdict})
    raise DataError(
        f"nobody gave the reply {reply[:80]!r} to question {row.id!r}: "
        "restore it, or leave it blank for the team's answer"
    )


def _answers(trace: Trace) -> list[str]:
    """List what was answered, with the team's own answer first."""
    own = trace.team_answer and trace.team_answer.value
    return [own, *(text for round_ in trace.rounds for text in round_.classes)] if own else []


def _golds(question: Question) -> str | None:
    gold = question.gold_text
    return gold and " or ".join([gold, *question.accepted])
