"""The labels that a gate rests on, and whether any of them has been corrected since."""

from pathlib import Path

from pydantic import Field

from cusp_agents.errors import CuspError
from cusp_agents.records import Question, Record
from cusp_agents.store import Label, Run
from cusp_agents.store.files import Layout
from cusp_agents.store.labels import read_labels
from cusp_agents.store.table import RunTable
from cusp_agents.support.seeds import fingerprint


def _id_hash(id: str) -> str:
    return fingerprint(id)[:12]


def _gold_hash(gold: Question | Label) -> str:
    return fingerprint(gold.answer, gold.accepted, gold.gold_kind)[:6]


class Basis(Record):
    """Where a gate's labels are, and what they were.

    Attributes:
        run: The run's folder. With `created`, the run is also found beside the gate's file.
        lines: How many labels `labels.jsonl` had.
        golds: Short hashes of each question's id and gold, joined by a colon.
    """

    run: str
    created: str
    lines: int
    golds: str = Field(repr=False)

    @classmethod
    def of(cls, used: RunTable) -> "Basis":
        """Note the labels of these questions."""
        run = used.run
        questions = (
            row.question if row.id == row.item else run.trace(row.item).question
            for row in used.rows
        )
        return cls(
            run=str(run.path.resolve()),
            created=run.manifest.created,
            lines=sum(map(len, run.labels.values())),
            golds=" ".join(sorted(f"{_id_hash(each.id)}:{_gold_hash(each)}" for each in questions)),
        )

    def correction(self, folder: Path) -> str | None:
        """Say what was corrected in `folder` since, if that holds the run."""
        try:
            if Run(folder).manifest.created != self.created:
                return None
            damage: list[str] = []
            later = list(read_labels(Layout(folder).labels, damage.append))[self.lines :]
        except (CuspError, OSError):
            return None
        if damage:
            return f"its labels in {folder} are damaged: mend them, and calibrate again"
        golds = dict(pair.split(":") for pair in self.golds.split())
        for label in later:
            if (gold := golds.get(_id_hash(label.id))) is None:
                continue
            replaced = label.answer is not None and _gold_hash(label) != gold
            if replaced or label.withdrawn or label.undoes or False in label.settled.values():
                return f"the label of question {label.id} was corrected: calibrate again"
        return None
