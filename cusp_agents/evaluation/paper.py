"""A report's figures beside those that the paper gives for the same measures."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cusp_agents.evaluation.report import Cell, Column, Form, Table, TableRow


class _Figure(NamedTuple):
    """A measure: the table, row and column of ours, and the paper's values by column."""

    label: str
    place: tuple[str, str, str]
    paper: dict[str, float]


class _PaperTable(NamedTuple):
    name: str
    title: str
    form: Form
    figures: list[_Figure]
    note: str = ""


_COLUMNS = {
    "ours": "This run",
    "paper": "The paper",
    "small": "The paper, 1–4B",
    "large": "The paper, 27–35B",
    "commercial": "The paper, commercial",
}


def _one(label: str, table: str, row: str, column: str, value: float) -> _Figure:
    return _Figure(label, (table, row, column), {"paper": value})


_STATIC = [
    _PaperTable(
        "detection",
        "Finding wrong answers, in three-model systems",
        "score",
        [
            _Figure(
                "AUROC of U", ("systems", "uncertainty", "auroc"), {"small": 0.764, "large": 0.906}
            ),
            _Figure(
                "AUARC of U", ("systems", "uncertainty", "auarc"), {"small": 0.889, "large": 0.987}
            ),
            _Figure("AUROC of D", ("systems", "conflict", "auroc"), {"commercial": 0.819}),
            _Figure("AUARC of D", ("systems", "conflict", "auarc"), {"commercial": 0.910}),
        ],
        "Each of the paper's teams is shown with its best signal.",
    ),
    _PaperTable(
        "accuracy",
        "The pool's gain in accuracy",
        "points",
        [
            _Figure(
                "Over the average model",
                ("differences", "accuracy.individual", "difference"),
                {"small": 0.1301, "large": 0.0556, "commercial": 0.0870},
            )
        ],
        "The paper's is over systems of every size from two, and ours over those of three.",
    ),
    _PaperTable(
        "sizes",
        "AUROC by the size of the ensemble",
        "score",
        [
            _Figure(f"{label}, K = {size}", ("sizes", size, signal), {"small": value})
            for signal, label, values in (
                ("uncertainty", "U", (0.757, 0.840)),
                ("conflict", "D", (0.709, 0.588)),
                ("naive", "Naive Selection", (0.660, 0.519)),
            )
            for size, value in zip("28", values, strict=True)
        ],
    ),
    _PaperTable(
        "cost",
        "Cost",
        "number",
        [_one("Aggregation (µs)", "cost", "aggregation", "value", 3.97)],
        "The paper's L_sec is 2.04 to 8.30 s, on eight A40 GPUs. Ours is in the full report.",
    ),
]
_TRAJECTORY = [
    _PaperTable(
        "trajectories",
        "Finding wrong final answers",
        "score",
        [
            _one("Traj-AUARC of U, mean", "trajectories", "uncertainty", "auarc_mean", 0.694),
            _one("Traj-AUARC of U, max", "trajectories", "uncertainty", "auarc_max", 0.699),
        ],
    ),
    _PaperTable(
        "round_auroc",
        "Round-AUROC",
        "score",
        [
            _one("U, R0", "round_auroc", "uncertainty", "r0", 0.634),
            _one("U, R1", "round_auroc", "uncertainty", "r1", 0.598),
            _one("U, R2", "round_auroc", "uncertainty", "r2", 0.551),
            _one("U, mean", "round_auroc", "uncertainty", "mean", 0.594),
            _one("MeanSE, mean", "round_auroc", "mean_se", "mean", 0.584),
            _one("D, mean", "round_auroc", "conflict", "mean", 0.580),
        ],
    ),
    _PaperTable(
        "accuracy",
        "Accuracy, and the evidence ablation",
        "share",
        [
            _one("The final answer", "summary", "team", "accuracy", 0.63),
            *(
                _one(f"Probe after R{index}, {label}", "ablation", f"probe.{index}", side, value)
                for side, label, values in (
                    ("a", "with the representative", (0.64, 0.61, 0.63)),
                    ("b", "with separate responses", (0.49, 0.60, 0.60)),
                )
                for index, value in enumerate(values)
            ),
        ],
        "For both kinds of evidence, add --ablation with a run of the other hand_back.",
    ),
]


def paper_tables(tables: Sequence[Table], *, static: bool, separate: bool) -> Iterator[Table]:
    """Give the paper's tables for this kind of run, with our figures taken from `tables`.

    A figure that the run cannot give is left empty.

    Args:
        separate: Whether the run handed back each main response, and not the representative.
    """
    ours: dict[tuple[str, str, str], Cell] = {
        (table.name, row.name, column): cell
        for table in tables
        for row in table.rows
        for column, cell in row.cells.items()
    }
    if not any(table.name == "ablation" for table in tables):  # the run's own probes are one side
        for index in range(3):
            own = ours.get(("rounds", str(index), "probe"))
            ours["ablation", f"probe.{index}", "b" if separate else "a"] = own
    for each in _STATIC if static else _TRAJECTORY:
        rows = [
            TableRow(
                name=".".join(figure.place[1:]),
                label=figure.label,
                cells={"ours": ours.get(figure.place), **figure.paper},
            )
            for figure in each.figures
        ]
        columns = [
            Column(name=name, label=label, form=each.form)
            for name, label in _COLUMNS.items()
            if any(name in row.cells for row in rows)
        ]
        name, notes = f"paper_{each.name}", [each.note] if each.note else []
        yield Table(name=name, title=each.title, columns=columns, rows=rows, notes=notes)
