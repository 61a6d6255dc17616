"""Fitted teams against each single model on documents: python -m benchmarks.cards CARDS.jsonl PNG

Every figure is cross-validated by document, with the folds of `cusp fit`.
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.fits import scored_run
from cusp_agents import open_run
from cusp_agents.calibration.examples import Examples, read_opinions
from cusp_agents.calibration.fits import FOLDS, RISK, Learner, Limits, cross_validate
from cusp_agents.calibration.weights import fit_stage
from cusp_agents.evaluation.files import plot_png
from cusp_agents.evaluation.report import Line, Panel, Plot
from cusp_agents.metrics.bootstrap import Measure, estimate
from cusp_agents.scenario.fit import Fit
from cusp_agents.store.table import RunTable

BUDGETS = (0.001, 0.002, 0.01)
HEADLINE = 0.002
SHUFFLES = 3
FIGURES = {"accuracy": "Fields right", "coverage": "Fields accepted at 5% errors"}


class Way(NamedTuple):
    """One way to answer. Its price is in dollars a thousand documents."""

    label: str
    price: float
    measures: dict[str, Measure]


def _alone(member: int, data: Examples) -> Fit:
    """Fit one member, which learns each field's error rate."""
    return Fit(stages=[fit_stage(data, [member])])


def measure(label: str, table: RunTable, data: Examples, learn: Learner, seed: int = 0) -> Way:
    """Cross-validate one way to fit."""
    answers, asked = cross_validate(data, learn, table.folds(seed, FOLDS))
    return Way(label, 1000 * data.mean_price(asked), answers.measures(table.resamples(), RISK))


def _cell(measured: Measure, form: str = ".1f") -> str:
    found = estimate(100 * measured)
    return f"{found.value:{form}} [{found.low:{form}}, {found.high:{form}}]"


def _print(way: Way, best: Way) -> None:
    own = way.measures
    gain = _cell(own["accuracy"] - best.measures["accuracy"], "+.1f")
    cells = [f"{way.price:.2f}", _cell(own["accuracy"]), gain, _cell(own["coverage"], ".0f")]
    print(f"| {way.label} | {' | '.join(cells)} |", flush=True)


def plot(groups: dict[str, list[Way]]) -> Plot:
    """Plot accuracy and coverage against price. The first group is joined by a line."""
    panels = []
    for figure, title in FIGURES.items():
        lines: list[Line] = []
        for label, ways in groups.items():
            points = [estimate(way.measures[figure]) for way in ways]
            line = Line.through(label, [way.price for way in ways], points)
            lines.append(line.model_copy(update={"joined": not lines}))
        x_label = "Dollars a thousand cards"
        panels.append(Panel(x_label=x_label, y_label=title, lines=lines, marked=True, log_x=True))
    return Plot(name="cards", title="Frontier models reading library cards", panels=panels)


def report(table: RunTable, picture: Path) -> None:
    """Print the table of docs/results.md, and draw its plot."""
    data = Examples.of(table)
    alone = [
        measure(name, table, data, partial(_alone, member))
        for member, name in enumerate(data.support.members)
    ]
    best = max(alone, key=lambda way: way.measures["accuracy"][0])
    dearest = max(alone, key=lambda way: way.price)
    teams = [measure(f"--cost {cost}", table, data, Limits(cost=cost).learn) for cost in BUDGETS]
    for way in (dearest, best, *teams):
        _print(way, best)
    learn = Limits(cost=HEADLINE).learn
    for seed in range(1, SHUFFLES):
        _print(measure(f"--cost {HEADLINE} --seed {seed}", table, data, learn, seed), best)
    price = 1000 * data.mean_price(data.answer(fit := learn(data))[1])
    print(f"On all cards it picks {', '.join(fit.members)}, at {price:.2f} a thousand")
    others = [way for way in alone if way is not best and way is not dearest]
    groups = {"Fitted teams": teams, "The best model": [best], "The dearest model": [dearest]}
    picture.write_bytes(plot_png(plot(groups | {f"{len(others)} other models": others})))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        lines = Path(sys.argv[1]).read_text().splitlines()
        whole = read_opinions(open_run(scored_run(lines, Path(scratch, "cards"))))
        report(whole[whole.labelled], Path(sys.argv[2]))
