"""The questions that a fit or a guarantee may rest on: labelled, unseen and independent ones."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cusp_agents.metrics.ranking import Flags
from cusp_agents.records import Question, Served
from cusp_agents.scenario.fit import Fit
from cusp_agents.store import Run
from cusp_agents.store.independence import content_key
from cusp_agents.store.members import Indices
from cusp_agents.store.migrations import stored_settings
from cusp_agents.store.rows import NO_EXTRAS, Extras, QuestionRow
from cusp_agents.store.table import RunTable
from cusp_agents.store.tries import Try
from cusp_agents.support.seeds import fingerprint

_HASH_DIGITS = 8
_RECENT = 20
_REFERENCE = 200  # at most so many questions, an eighth of the run, place a stream's thresholds


def read_intact(run: Run | str | Path, extras: Extras = NO_EXTRAS) -> RunTable:
    """Read a run, with a row for each field of a structured answer. Refuse it if it is damaged.

    A lost line may be the correction of a gold, or the very question that was answered wrongly.
    """
    table = RunTable.read(run, by_field=True, extras=extras)
    table.run.require_intact()
    return table


def kind_of_field(row: QuestionRow) -> str | None:
    """Name the kind of field that a row is, such as `items[].price`. A plain answer has none."""
    return str(row.question.metadata["field"]) if row.id != row.item else None


def fit_of(run: Run) -> Fit | None:
    """Return the fit that gave a run's answers, if one did."""
    stored = run.manifest.setting("fit")
    return stored_settings(Fit, stored) if stored else None


def question_hashes(question: Question, run: Run) -> set[str]:
    """Hash what a question is known by in another run: its id and text, its group, its content.

    Samples made elsewhere may share a text and differ in a picture, so there the id counts.
    """
    hashes = [fingerprint(question.id, question.text)]
    if question.group is not None:
        hashes.append(fingerprint("group", question.group))
    if question.images or question.image_names or run.manifest.asked_team:
        hashes.append(content_key(question))
    return {each[:_HASH_DIGITS] for each in hashes}


def seen_by_fit(table: RunTable) -> Flags:
    """Find the questions that the run's fit was fitted on, and all others in their groups."""
    if (fit := fit_of(table.run)) is None:
        return np.zeros(len(table), np.bool_)
    seen = set(fit.fitted_on.seen.split())
    known = [bool(question_hashes(row.question, table.run) & seen) for row in table.rows]
    return np.isin(table.groups, table.groups[np.array(known, np.bool_)])


def randomly_labelled(table: RunTable) -> Flags:
    """Find the questions whose golds are a random sample, and were not picked for labelling."""
    return table.labelled & ~table.selected


def made_by_current_versions(table: RunTable) -> tuple[list[Served], Flags]:
    """Find the version that last served each model, and the questions that no other answered.

    The table needs the extra "served": each trace's `position` and `served`.
    """
    found: list[tuple[int, list[Served]]] = table.extra("served")
    history: dict[tuple[str, str], list[Served]] = defaultdict(list)
    for _, served in sorted(found):
        for each in served:
            if each.role_key != "gate.escalation":  # which speaks only after a gate
                history[each.role_key, each.model].append(each)
    # The commonest of the last few, as a fallback may have given the very last.
    current = {Counter(each[-_RECENT:]).most_common(1)[0][0] for each in history.values()}
    others = {each for versions in history.values() for each in versions} - current
    return sorted(current), np.array([others.isdisjoint(served) for _, served in found], np.bool_)


def one_of_each_group(table: RunTable, among: Flags) -> Indices:
    """Pick a random row from each independent group, and return the picks in a random order.

    The order comes from hashes of the ids, so it depends on no score and no label.
    """

    def rank_in_group(place: int) -> tuple[str, str]:
        row = table.rows[place]
        return fingerprint("within", row.item), fingerprint("field", row.id)

    shuffled = sorted(np.flatnonzero(among).tolist(), key=rank_in_group)
    picks = {table.group_names[place]: place for place in shuffled}
    groups = sorted(picks, key=lambda group: fingerprint("order", group))
    return np.array([picks[group] for group in groups], np.intp)


@dataclass(frozen=True)
class Stream:
    """Independent questions in the random order in which they are labelled, by their rows.

    Attributes:
        reference: Other questions, whose scores may place thresholds and whose labels are unused.
    """

    order: Indices
    reference: Indices

    @classmethod
    def of(cls, table: RunTable, batches: Sequence[Try] = ()) -> "Stream":
        """Continue the order of the `batches` that were picked, or start one.

        A new order starts with the questions that have random labels already.
        """
        places = {id: place for place, id in enumerate(table.ids)}
        reference = [places[id] for batch in batches for id in batch.reference if id in places]
        stored = [places[id] for batch in batches for id in batch.stream if id in places]
        labelled = [] if batches else one_of_each_group(table, randomly_labelled(table)).tolist()
        others = one_of_each_group(table, np.ones(len(table), np.bool_)).tolist()
        first_of_group: dict[str, int] = {}
        for place in [*reference, *stored, *labelled, *others]:
            first_of_group.setdefault(table.group_names[place], place)
        rows = list(first_of_group.values())
        if not batches:
            reference = rows[-min(_REFERENCE, 1 + len(rows) // 8) :]
        order = np.array(rows, np.intp)
        return cls(order[~np.isin(order, reference)], np.array(reference, np.intp))

    def as_batch(
        self, test: Try, table: RunTable, batches: Sequence[Try], picked: Sequence[Question]
    ) -> Try:
        """Add to a try the questions picked for it, and what `batches` lack of this order."""
        stored = {id for batch in batches for id in batch.stream}
        batch = {
            "reference": [] if batches else table[self.reference].ids,
            "stream": [id for id in table[self.order].ids if id not in stored],
            "picked": [question.id for question in picked],
        }
        return test.model_copy(update=batch)
