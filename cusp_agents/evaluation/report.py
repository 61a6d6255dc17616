"""What an evaluation gives: tables of estimates, the data of its plots, and notes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from cusp_agents.errors import InputError
from cusp_agents.metrics.bootstrap import Estimate as Estimate
from cusp_agents.metrics.bootstrap import Measure, estimate
from cusp_agents.records import Record
from cusp_agents.support.validation import suggest

Form = Literal["score", "share", "difference", "points", "count", "number", "text"]


Cell = Estimate | int | float | str | None


class Column(Record):
    """A column: its key in each row's cells, its heading, and how its figures are written."""

    name: str
    label: str
    form: Form = "score"


class TableRow(Record):
    """A row. A cell that does not apply is absent or None."""

    name: str
    label: str
    cells: dict[str, Cell] = {}
    gains: bool = False  # its estimates are differences

    @classmethod
    def of(
        cls, name: str, label: str, measures: Mapping[str, Measure], **cells: Cell
    ) -> "TableRow":
        """Make a row of the estimates of `measures`, and of further `cells`."""
        estimates = {column: estimate(measure) for column, measure in measures.items()}
        return cls(name=name, label=label, cells={**estimates, **cells})

    def form_in(self, column: Column) -> Form:
        """Say how its cell in `column` is written."""
        if self.gains and isinstance(self.cells.get(column.name), Estimate):
            return "points" if column.form == "share" else "difference"
        return column.form


ACCURACY = Column(name="accuracy", label="Accuracy", form="share")
AREAS = [Column(name="auroc", label="AUROC"), Column(name="auarc", label="AUARC")]
AREAS_WITH_FAILURES = [
    Column(name="auroc_with_failures", label="AUROC with failures"),
    Column(name="auarc_with_failures", label="AUARC with failures"),
]
DIFFERENCE = Column(name="difference", label="Difference", form="difference")
VERDICT = Column(name="verdict", label="Verdict", form="text")


def measure_columns(risk: float) -> list[Column]:
    """List the columns of `GradedAnswers.measures`."""
    label = f"Answered at {100 * risk:g}% risk, in hindsight"
    coverage = Column(name="coverage", label=label, form="share")
    return [ACCURACY, *AREAS, coverage]


def named_columns(*names: str, form: Form = "count") -> list[Column]:
    """Make columns that are headed by their own names."""
    return [
        Column(name=name, label=name.replace("_", " ").capitalize(), form=form) for name in names
    ]


def nonzero_columns(rows: Sequence[TableRow], *names: str) -> list[Column]:
    """Make a column for each of these counts that some row has any of."""
    return named_columns(*(name for name in names if any(row.cells.get(name) for row in rows)))


class Table(Record):
    """A table. `table["uncertainty", "auroc"]` is a cell, by the names of its row and column."""

    name: str
    title: str
    heading: str = ""  # of the rows' labels
    columns: list[Column]
    rows: list[TableRow]
    notes: list[str] = []

    def __getitem__(self, place: tuple[str, str]) -> Cell:
        name, column = place
        _check("column", column, [known.name for known in self.columns])
        _check("row", name, [row.name for row in self.rows])
        return next(row for row in self.rows if row.name == name).cells.get(column)


class Line(Record):
    """A line of a plot, with the ends of its interval at each point where it has one."""

    label: str
    x: list[float]
    y: list[float | None]
    low: list[float | None] = []
    high: list[float | None] = []
    reference: bool = False  # such as chance
    joined: bool = True  # or else separate points

    @classmethod
    def through(cls, label: str, x: Iterable[float], points: Sequence[Estimate]) -> "Line":
        """Draw the line through these estimates."""
        y, low, high = ([getattr(p, end) for p in points] for end in ("value", "low", "high"))
        return cls(label=label, x=list(x), y=y, low=low, high=high)

    @classmethod
    def along(cls, table: Table, column: str, label: str) -> "Line":
        """Draw a column of estimates, of a table whose rows are named by numbers."""
        points = [cell for row in table.rows if isinstance(cell := row.cells[column], Estimate)]
        return cls.through(label, [float(row.name) for row in table.rows], points)


class Panel(Record):
    """Lines on one pair of axes."""

    x_label: str
    y_label: str
    lines: list[Line]
    discrete: bool = False  # x takes a few whole numbers
    marked: bool = False  # each point has a marker
    log_x: bool = False


class Plot(Record):
    """The data of one figure."""

    name: str
    title: str
    panels: list[Panel]


class Findings(Record):
    """What a report and a comparison share. `findings["name"]` is a table."""

    title: str
    questions: int
    labelled: int
    resamples: int
    seed: int
    independent: int | None = None  # groups of questions, which are what is resampled
    verdict: str = ""  # the findings in a few plain sentences
    next_command: str = ""
    headlines: list[str] = []
    warnings: list[str] = []  # the headlines that qualify the figures
    notes: list[str] = []
    tables: list[Table] = []
    plots: list[Plot] = []

    def __getitem__(self, name: str) -> Table:
        _check("table", name, [table.name for table in self.tables])
        return next(table for table in self.tables if table.name == name)

    def __contains__(self, name: str) -> bool:
        return any(table.name == name for table in self.tables)


class Report(Findings):
    """The evaluation of one run."""

    kind: Literal["trajectory", "static"]
    models: list[str]
    signal: str = ""  # the recommended one, among those that the run has
    risk: float = 0.1  # of every coverage
    best_members: list[str] = []  # the most often picked first; empty if there is no such baseline


class Flip(Record):
    """A question whose answer changed.

    Attributes:
        change: "fixed" or "broken" in B; "unsettled" if one answer is right and the other's grade
            is unsettled; "changed" if it is unlabelled.
    """

    id: str
    text: str
    change: Literal["fixed", "broken", "unsettled", "changed"]
    answer_a: str | None
    answer_b: str | None
    uncertainty_a: float | None
    uncertainty_b: float | None


class Comparison(Findings):
    """Two runs on their shared questions. A difference is B less A."""

    flips: list[Flip] = []

    def flip_table(self) -> Table:
        """List the flipped questions, the broken ones first."""
        texts = {"change": "Change", "answer_a": "A", "answer_b": "B"}
        columns = [Column(name=name, label=label, form="text") for name, label in texts.items()]
        columns += [Column(name=f"uncertainty_{run}", label=f"U in {run.upper()}") for run in "ab"]
        rows = [
            TableRow(name=flip.id, label=flip.id, cells=flip.model_dump(exclude={"id", "text"}))
            for flip in sorted(self.flips, key=lambda flip: flip.change)
        ]
        changes = Counter(flip.change for flip in self.flips)
        counts = ", ".join(f"{count:,} {change}" for change, count in sorted(changes.items()))
        title = f"Questions that flipped: {counts or 'none'}"
        return Table(name="flips", title=title, heading="id", columns=columns, rows=rows)


def _check(kind: str, name: str, known: list[str]) -> None:
    if name not in known:
        raise InputError(f"there is no {kind} '{name}'; {suggest(name, known)}")
