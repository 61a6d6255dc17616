"""The sheet of questions that a person fills in, and that `label` reads back."""

import csv
from collections.abc import Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import TextIO

from cusp_agents.records import Question
from cusp_agents.store import Run
from cusp_agents.store.files import Layout
from cusp_agents.support.outputs import check_output
from cusp_agents.support.text import spreadsheet_cell

_COLUMNS = ["id", "answer", "asked", "image"]


def write_sheet(run: Run, questions: Sequence[Question], file: TextIO) -> None:
    """Write questions as CSV with a blank for each gold. The team's answers would sway it."""
    writer, layout = csv.writer(file, lineterminator="\n"), Layout(run.path.resolve())
    writer.writerow(_COLUMNS)
    for question in questions:
        options = map("{}. {}".format, ascii_uppercase, question.choices)
        asked = "\n".join(filter(None, [question.text, question.hint, *options]))
        images = "\n".join(str(layout.image(digest)) for digest in question.images)
        writer.writerow(map(spreadsheet_cell, [question.id, "", asked, images]))


def check_sheet_output(run: Run, path: Path) -> None:
    """Refuse to write over anything but a sheet whose golds, if it has any, are in the run."""
    labelled = {spreadsheet_cell(s.id) for s in run.summaries() if s.correct is not None}

    def is_used_sheet(path: Path) -> bool:
        try:
            with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
                rows = csv.DictReader(file)
                filled = (row["id"] for row in rows if row["answer"])
                return rows.fieldnames == _COLUMNS and labelled.issuperset(filled)
        except csv.Error:
            return False

    check_output(path, "sheet whose labels the run has", is_used_sheet)
