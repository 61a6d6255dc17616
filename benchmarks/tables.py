"""The studies' tables, from the CSV files in benchmarks/results: python -m benchmarks.tables"""

import csv
from pathlib import Path

import numpy as np

from cusp_agents.evaluation.formats import cell_parts
from cusp_agents.evaluation.report import Form
from cusp_agents.evaluation.resampling import RESAMPLES, Measure, Resamples, estimate, rank
from cusp_agents.signals import SIGNALS

_OWN_ANSWERS = {"vote_winner": "wrong_vote", "naive_winner": "wrong_naive"}


def _cell(measure: Measure, form: Form = "score") -> str:
    return " ".join(cell_parts(estimate(measure), form))


def report(path: Path) -> None:
    """Print each signal's AUROC and AUARC, and each answer's accuracy, as Markdown."""
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    data = {
        name: np.array([float(row[name] or "nan") for row in rows]) for name in list(rows[0])[1:]
    }
    drawn, right = Resamples(len(rows), RESAMPLES, 0), 1 - data["wrong"]
    rankings = {
        name: rank(data[name], 1 - data.get(_OWN_ANSWERS.get(signal.rule, ""), data["wrong"]))
        for name, signal in SIGNALS.items()
        if name in data and signal.role != "ablation" and not np.isnan(data[name]).all()
    }
    rival = "vote_entropy" if path.stem == "static" else "uncertainty"
    print(f"\n{path.stem}: {len(rows)} questions\n")
    print(f"| Signal | AUROC | Less that of {SIGNALS[rival].label} | AUARC |\n{'| --- ' * 4}|")
    for name, ranking in rankings.items():
        gap = _cell(drawn.auroc(ranking) - drawn.auroc(rankings[rival]), "difference")
        figures = _cell(drawn.auroc(ranking)), gap, _cell(drawn.auarc(ranking))
        print(f"| {SIGNALS[name].label} | {' | '.join(figures)} |")
    answers = {"team": right, "chance": 1 / data["options"]}
    answers |= {n.removeprefix("wrong_"): 1 - v for n, v in data.items() if n.startswith("wrong_")}
    print(f"\n| Answer | Accuracy | The team less it |\n{'| --- ' * 3}|")
    for name, grades in answers.items():
        gap = _cell(drawn.mean(right - grades), "difference")
        print(f"| {name} | {_cell(drawn.mean(grades), 'share')} | {gap} |")


if __name__ == "__main__":
    for table in sorted(Path(__file__).with_name("results").glob("*.csv")):
        report(table)
