"""The studies' tables, from the CSV files in benchmarks/results: python -m benchmarks.tables"""

import csv
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.study import RESULTS, STUDIES
from cusp_agents import load_scenario
from cusp_agents.calibration.gate import Logistic
from cusp_agents.calibration.scores import COMBINATION
from cusp_agents.evaluation.formats import cell_parts
from cusp_agents.evaluation.report import Form
from cusp_agents.metrics import auroc
from cusp_agents.metrics.bootstrap import (
    RESAMPLES,
    Measure,
    Resamples,
    average,
    estimate,
    rank,
)
from cusp_agents.metrics.ranking import Flags, Floats
from cusp_agents.signals import SIGNALS

Columns = dict[str, Floats]

_JUDGED = {"winner": "wrong", "vote_winner": "wrong_vote", "naive_winner": "wrong_naive"}
_FOLDS = 10


def _cell(measure: Measure, form: Form = "score") -> str:
    return " ".join(cell_parts(estimate(measure), form))


def _table(header: list[str], rows: list[list[str]]) -> None:
    print("".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows]))


def out_of_fold(data: Columns, choose: Callable[[Flags], list[str]]) -> Floats:
    """Each question's chance of error, from signals chosen and fitted on the other folds."""
    wrong = data["wrong"] == 1
    folds, chances = np.empty(len(wrong), int), np.empty(len(wrong))
    folds[np.argsort(wrong, kind="stable")] = np.arange(len(wrong)) % _FOLDS
    for fold in np.unique(folds):
        names = choose(others := folds != fold)
        values = np.column_stack([data[name] for name in names])
        fitted = Logistic.fit(names, values[others], wrong[others])
        chances[~others] = fitted(values[~others])
    return chances


def _signals(data: Columns, drawn: Resamples, rival: str) -> None:
    names = [name for name in SIGNALS if name in data and not np.isnan(data[name]).all()]
    judged = {rule: data.get(column, data["wrong"]) for rule, column in _JUDGED.items()}
    rankings = {
        signal.label: rank(data[name], 1 - judged[signal.rule])
        for name in names
        if (signal := SIGNALS[name]).role != "ablation"
    }
    chosen: Counter[str] = Counter()

    def best(rows: Flags) -> list[str]:
        scores = {name: np.nan_to_num(data[name][rows], nan=np.inf) for name in names}
        chosen[name := max(names, key=lambda n: auroc(scores[n], data["wrong"][rows] == 1))] += 1
        return [name]

    combination = [name for name in COMBINATION if name in names]
    for label, choose in {"The best of each fold": best, "Combined": lambda _: combination}.items():
        rankings[label] = rank(out_of_fold(data, choose), 1 - data["wrong"])
    base = drawn.auroc(rankings[SIGNALS[rival].label])
    rows = []
    for label, ranking in rankings.items():
        own, area = drawn.auroc(ranking), drawn.auarc(ranking)
        rows.append([label, _cell(own), _cell(own - base, "difference"), _cell(area)])
    _table(["Signal", "AUROC", f"Gain over {SIGNALS[rival].label}", "AUARC"], rows)
    print(f"The folds chose: {dict(chosen)}\n")


def _answers(data: Columns, drawn: Resamples) -> None:
    right = 1 - data["wrong"]
    answers = {"team": right, "chance": 1 / data["options"]}
    answers |= {n.removeprefix("wrong_"): 1 - v for n, v in data.items() if n.startswith("wrong_")}
    if agents := [
        answers[name] for name in load_scenario("scienceqa").subagents if name in answers
    ]:
        answers["the average model"] = np.mean(agents, 0)
    rows = [
        [name, _cell(drawn.mean(grades), "share"), _cell(drawn.mean(right - grades), "difference")]
        for name, grades in answers.items()
    ]
    _table(["Answer", "Accuracy", "The team's gain over it"], rows)


def _rounds(data: Columns, drawn: Resamples) -> None:
    rounds = [name.removeprefix("classes_") for name in data if name.startswith("classes_")]
    found = {r: drawn.auroc(rank(data[f"uncertainty_{r}"], 1 - data[f"wrong_{r}"])) for r in rounds}
    rows = [[r, _cell(found[r]), _cell(drawn.mean(data[f"classes_{r}"]))] for r in rounds]
    if rows:
        mean = ["mean", _cell(average(found.values())), ""]
        _table(["Round", "Round-AUROC of U", "Mean J"], [*rows, mean])


def _doubts(data: Columns, drawn: Resamples) -> None:
    """The team, its direct round and each member, with their gains over the best member."""
    names = [name.removeprefix("doubt") for name in data if name.partition("_")[0] == "doubt"]
    measures = {}
    for name in names:
        ranking = rank(data[f"doubt{name}"], right := 1 - data[f"wrong{name}"])
        answered = drawn.coverage(ranking, right >= 0, 0.1)
        measures[name] = [drawn.mean(right), drawn.auroc(ranking), drawn.auarc(ranking), answered]
    if not (members := [name for name in names if name not in ("", "_direct")]):
        return
    best = measures[max(members, key=lambda name: measures[name][0][0])]
    forms: list[Form] = ["share", "score", "score", "share"]
    rows = []
    for name, own in measures.items():
        rows.append([name[1:] or "team", *map(_cell, own, forms)])
        rows.append(
            ["its gain", *(_cell(a - b, "difference") for a, b in zip(own, best, strict=True))]
        )
    _table(["Answer", "Accuracy", "AUROC of doubt", "AUARC", "Answered at 10% risk"], rows)


def _tables(folder: Path) -> list[Path]:
    return [table for name in STUDIES if (table := folder / f"{name}.csv").exists()]


def _read(path: Path) -> dict[str, dict[str, str]]:
    with path.open(newline="") as file:
        return {row.pop("id"): row for row in csv.DictReader(file)}


def report(path: Path) -> None:
    """Print a study's tables as Markdown, with the other studies' answers to its questions."""
    rows = _read(path)
    for other in (table for table in _tables(path.parent) if table != path):
        if rows.keys() <= (theirs := _read(other)).keys():
            for item, row in rows.items():
                for name in filter(lambda name: name.startswith("wrong"), theirs[item]):
                    row[name.replace("wrong", f"wrong_{other.stem}")] = theirs[item][name]
    data = {
        name: np.array([float(row[name] or "nan") for row in rows.values()])
        for name in next(iter(rows.values()))
    }
    drawn = Resamples(len(rows), RESAMPLES, 0)
    print(f"## {path.stem}: {len(rows)} questions\n")
    _signals(data, drawn, "vote_entropy" if path.stem == "static" else "uncertainty")
    _answers(data, drawn)
    _rounds(data, drawn)
    _doubts(data, drawn)


if __name__ == "__main__":
    for table in _tables(RESULTS):
        report(table)
