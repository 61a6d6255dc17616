"""The sheet of questions that a person fills in, and that `label` reads back."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import TextIO

from cusp_agents.parts.phrases import sentence_spans
from cusp_agents.records import Answer, Question, Trace
from cusp_agents.store import Run
from cusp_agents.store.files import Layout
from cusp_agents.support.outputs import check_output
from cusp_agents.support.text import spreadsheet_cell

_COLUMNS = ["id", "answer", "asked", "image"]
_CLAIM_COLUMNS = ["id", "field", "claim", "answer", "asked", "image"]


def write_sheet(run: Run, questions: Sequence[Question], file: TextIO) -> None:
    """Write questions as CSV with a blank for each gold. The team's answers would sway it.

    A reply that was checked has a row for each claim, whose answer is yes or no.
    """
    by_claim = run.plan.is_long
    writer, layout = csv.writer(file, lineterminator="\n"), Layout(run.path.resolve())
    writer.writerow(_CLAIM_COLUMNS if by_claim else _COLUMNS)
    for question in questions:
        options = map("{}. {}".format, ascii_uppercase, question.choices)
        asked = "\n".join(filter(None, [question.text, question.hint, *options]))
        images = "\n".join(str(layout.image(digest)) for digest in question.images)
        rows = [[question.id, "", asked, images]]
        if by_claim:
            rows = [*_claim_rows(run.trace(question.id), asked, images)]
        writer.writerows(map(spreadsheet_cell, row) for row in rows)


def _claim_rows(trace: Trace, asked: str, images: str) -> Iterator[list[str]]:
    """Show each claim in its sentence, as a phrase alone may say nothing."""
    answer = trace.team_answer or Answer()
    reply, spans = answer.text, sentence_spans(answer.text)
    for name, part in answer.fields.items():
        if claim := part.claim:
            start = max((s for s, _ in spans if s <= claim.start), default=0)
            end = min((e for _, e in spans if e >= claim.end), default=len(reply))
            words = reply[claim.start : claim.end]
            shown = f"{reply[start : claim.start]}⟦{words}⟧{reply[claim.end : end]}"
            text = shown if claim.text == words else claim.text
            yield [trace.question.id, name, text, "", asked, images]


def check_sheet_output(run: Run, path: Path) -> None:
    """Refuse to write over anything but a sheet whose golds, if it has any, are in the run."""
    labelled = {spreadsheet_cell(s.id) for s in run.summaries() if s.correct is not None}

    def is_used_sheet(path: Path) -> bool:
        try:
            with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
                rows = csv.DictReader(file)
                filled = (row["id"] for row in rows if row["answer"])
                return rows.fieldnames in (_COLUMNS, _CLAIM_COLUMNS) and labelled.issuperset(filled)
        except csv.Error:
            return False

    check_output(path, "sheet whose labels the run has", is_used_sheet)
