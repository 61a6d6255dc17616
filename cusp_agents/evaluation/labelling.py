"""`label`: golds and fields from a file, matched to a run's questions."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cusp_agents.datasets.answers import AnswerFormat, AnswerKey, AnswerSurvey, further_golds
from cusp_agents.datasets.cells import SPELT_MISSING
from cusp_agents.datasets.label_rows import LabelRow, label_rows
from cusp_agents.datasets.loading import Data
from cusp_agents.errors import DataError
from cusp_agents.records import Question, Record
from cusp_agents.store import Run, as_run
from cusp_agents.store.fields import is_structured
from cusp_agents.store.labels import Label, LabelSource, add_labels
from cusp_agents.support.text import one_line


class Correction(Record):
    """A gold that was replaced, or withdrawn if `now` is None."""

    id: str
    was: str | None
    now: str | None


class Labelled(Record):
    """What `label` did. `unknown` holds the ids that are no finished question of the run."""

    added: int
    corrected: list[Correction]
    fields: int
    unchanged: int
    unknown: list[str]
    notes: list[str]


@dataclass(frozen=True)
class _Match:
    row: LabelRow
    question: Question

    def refuse_another_question(self) -> None:
        text, choices = one_line(self.row.text), [*map(one_line, self.row.choices)]
        own = one_line(self.question.text)
        if (text and own and text != own) or choices not in (
            [],
            [*map(one_line, self.question.choices)],
        ):
            raise DataError(
                f"{self.row.place}: the run's question {self.row.id!r} has another text or other "
                "options: give the labels of this run's data"
            )

    def gold(self, key: AnswerKey) -> int | str | None:
        given, choices = self.row.answer, self.question.choices
        if isinstance(given, str) and given.strip() in SPELT_MISSING.difference(choices):
            return None
        try:
            return key.resolve(given, choices)
        except DataError as error:
            remedy = str(error).replace("set answer_format to", "give --answer-format")
            raise DataError(f"{self.row.place}: {remedy}") from None


def _key(run: Run, matches: list[_Match], stated: AnswerFormat) -> AnswerKey:
    stated = "object" if is_structured(run) else stated
    if stated != "auto":
        return AnswerKey(stated)
    data = run.manifest.setting("data")
    own = (data if isinstance(data, dict) else run.manifest.scoring).get("answer_format")
    if own in ("index0", "index1"):  # a few corrections cannot show which way they count
        return AnswerKey("auto", "index1" if own == "index1" else "index0")
    survey = AnswerSurvey()
    for match in matches:
        survey.add(match.row.answer, match.question.choices)
    return survey.key()


def _distinct(rows: Iterator[LabelRow]) -> dict[str, LabelRow]:
    found: dict[str, LabelRow] = {}
    for row in rows:
        first = found.setdefault(row.id, row)
        if (first.answer, first.fields) != (row.answer, row.fields):
            raise DataError(f"{row.place}: {row.id!r} is also at {first.place}: keep one")
    return found


def gold_text(question: Question) -> str | None:
    """The gold option's text, or the gold text."""
    gold = question.answer
    if isinstance(gold, int):
        return dict(enumerate(question.choices)).get(gold, str(gold))
    return gold


def _golds(question: Question) -> str | None:
    gold = gold_text(question)
    return gold and " or ".join([gold, *question.accepted])


def label(
    run: Run | str | Path,
    labels: Data,
    *,
    source: LabelSource = "file",
    answer_format: AnswerFormat = "auto",
    withdraw_blank: bool = False,
) -> Labelled:
    """Add or correct a run's golds and fields. One bad row, and nothing is changed.

    Args:
        labels: A file, a list of dicts or a data frame, whose rows have an `id`.
        source: "selected" if these questions are no random sample of the run's.
        withdraw_blank: A blank answer makes its question unlabelled, in place of leaving it be.
    """
    run, notes = as_run(run), list[str]()
    rows = _distinct(label_rows(labels, notes))
    origin = str(labels) if isinstance(labels, str | Path) else f"a {type(labels).__name__}"
    traces = (run.read(summary) for summary in run.summaries() if summary.id in rows)
    matches = [_Match(rows[trace.question.id], trace.question) for trace in traces if trace]
    if not matches:
        theirs, ours = ([*ids][:3] for ids in (rows, (s.id for s in run.summaries())))
        raise DataError(
            f"no id in {origin} (such as {theirs}) is a finished question of {run.path} "
            f"(such as {ours}): use the run's ids"
        )
    key, wanted = _key(run, matches, answer_format), []
    for match in matches:
        match.refuse_another_question()
        gold, row = match.gold(key), match.row
        further = [] if gold is None else further_golds(row.answer, match.question.choices)
        wanted.append(
            Label(
                id=row.id,
                answer=gold,
                accepted=further,
                withdrawn=withdraw_blank and row.has_answer and gold is None,
                fields=row.fields,
                source=source,
                origin=origin,
            )
        )
    before = {match.row.id: match.question for match in matches}
    pairs = [(before[new.id], new.on(before[new.id])) for new in add_labels(run, wanted)]
    if key.note:
        notes.append(key.note.replace("set answer_format to", "repeat this with --answer-format"))
    return Labelled(
        added=sum(old.answer is None and new.answer is not None for old, new in pairs),
        corrected=[
            Correction(id=old.id, was=_golds(old), now=_golds(new))
            for old, new in pairs
            if old.answer is not None and (old.answer, old.accepted) != (new.answer, new.accepted)
        ],
        fields=sum(old.metadata != new.metadata for old, new in pairs),
        unchanged=len(matches) - len(pairs),
        unknown=[id for id in rows if id not in before],
        notes=notes,
    )
